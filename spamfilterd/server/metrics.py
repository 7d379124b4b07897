"""/metrics and /healthz, served by the supervisor. docs/monitoring.md lists the metrics.

A scrape reads the workers' shared counters and costs them one probe. At most MAX_CLIENTS are served
at once, each for at most CLIENT_SECONDS of silence.
"""

import os
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from typing import Any

from prometheus_client.core import (
    CollectorRegistry,
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from spamfilterd import __version__
from spamfilterd.base import log
from spamfilterd.server import counters, process
from spamfilterd.server.health import Health
from spamfilterd.server.learner_metrics import LearnerCollector
from spamfilterd.server.status import Status

MAX_CLIENTS = 32
CLIENT_SECONDS = 5.0
_HISTOGRAMS = (
    ("score", "Scores, in points.", counters.SCORE),
    ("scan_seconds", "Time to read, score and decide on a message.", counters.SCAN_SECONDS),
    ("message_bytes", "Message sizes.", counters.MESSAGE_BYTES),
    ("unseen_feature_ratio", "Share of a message's features new to the model.", counters.UNSEEN),
    ("dns_wait_seconds", "Time that a message waited for DNS.", counters.DNS_WAIT_SECONDS),
)


class DaemonCollector(Collector):
    def __init__(self, status: Status, health: Health) -> None:
        self._status, self._health = status, health

    def collect(self) -> Iterator[Metric]:
        yield from self._mail()
        yield from self._model()
        yield from self._processes()

    def _mail(self) -> Iterator[Metric]:
        totals = self._status.shared.totals()
        tables: list[tuple[str, str, str, Mapping[Any, int]]] = [
            ("messages", "Messages, each counted once.", "verdict action", counters.MESSAGES),
            ("errors", "Faults, by cause.", "cause", counters.ERRORS),
            ("limits", "Messages that went past a limit.", "limit", counters.LIMITS),
            ("sender_checks", "SPF, DKIM and DMARC.", "method result", counters.SENDER_CHECKS),
            ("verifications", "Messages checked in DNS.", "result", counters.VERIFICATIONS),
            ("dns_queries", "Questions that no cache answered.", "result", counters.DNS_QUERIES),
        ]
        for name, text, labels, places in tables:
            yield _counter(name, text, {key: totals[at] for key, at in places.items()}, labels)
        hits = self._status.shared.rule_hits(self._status.rule_names)
        yield _counter("rule_hits", "Messages for which a rule counted.", hits, "rule")
        for name, text, (bounds, first, total) in _HISTOGRAMS:
            edges = [*(str(float(bound)) for bound in bounds), "+Inf"]
            buckets = list(zip(edges, accumulate(totals[first:total]), strict=True))
            family = HistogramMetricFamily(f"spamfilterd_{name}", text, buckets=buckets)
            # Added by hand, as the library leaves both out where a bound is negative.
            family.add_sample(f"{family.name}_count", {}, buckets[-1][1])
            family.add_sample(f"{family.name}_sum", {}, totals[total])
            yield family
        yield _gauge(
            "dns_down", "Whether the resolver is silent.", totals[counters.IS_DNS_DOWN] > 0
        )
        yield _gauge("connections", "Open connections.", totals[counters.CONNECTIONS])
        yield _gauge("messages_in_flight", "Messages begun.", totals[counters.IN_FLIGHT])

    def _model(self) -> Iterator[Metric]:
        live = self._status.model
        model = live.model
        identity = {(model.id, model.info.algorithm, live.source): 1}
        yield _gauge("model_info", "The model in use.", identity, "id algorithm source")
        yield _gauge("model_created_timestamp_seconds", "When it was trained.", model.info.created)
        yield _gauge("tag_only", "Whether the starter stands in, and only tags.", live.tag_only)

    def _processes(self) -> Iterator[Metric]:
        status = self._status
        pids = {
            "supervisor": [os.getpid()],
            "worker": [pid for child in status.workers if (pid := child.pid)],
            "learner": list(filter(None, [status.learner.pid])),
        }
        memory = {role: sum(map(process.memory_bytes, group)) for role, group in pids.items()}
        cpu = sum(process.cpu_seconds(pid) for group in pids.values() for pid in group)
        yield _gauge("healthy", "Whether a probe got a verdict.", not self._health.problem())
        yield _gauge("workers", "Workers running.", len(pids["worker"]))
        yield _gauge("workers_wanted", "Workers that should run.", len(status.workers))
        yield _counter("worker_restarts", "Workers lost.", status.worker_restarts, "reason")
        yield _counter("learner_restarts", "Learners lost.", status.learner_restarts)
        yield _counter("reloads", "Reloads, by result.", status.reloads, "result")
        yield _gauge("last_reload_successful", "Whether it worked.", status.last_reload == "ok")
        yield _gauge("memory_bytes", "Proportional set size.", memory, "process")
        yield _counter("cpu_seconds", "CPU time of all processes.", cpu)
        yield _gauge("start_time_seconds", "When the daemon started.", status.started)
        yield _gauge("build_info", "The daemon's version.", {__version__: 1}, "version")


Values = float | Mapping[Any, float]


def _counter(name: str, text: str, values: Values, labels: str = "") -> Metric:
    return _filled(CounterMetricFamily(f"spamfilterd_{name}", text, labels=labels.split()), values)


def _gauge(name: str, text: str, values: Values, labels: str = "") -> Metric:
    return _filled(GaugeMetricFamily(f"spamfilterd_{name}", text, labels=labels.split()), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([key] if isinstance(key, str) else key, float(value))
    return family


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, status: Status, health: Health) -> None:
        socketserver.BaseServer.__init__(self, listener.getsockname(), _Handler)
        self.socket, self.health = listener, health
        self.registry = CollectorRegistry()
        self.registry.register(DaemonCollector(status, health))
        self.registry.register(LearnerCollector(status.settings.state_dir))

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return threading.active_count() <= MAX_CLIENTS

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if error and not isinstance(error, OSError):  # those are clients that left
            log.event("error", f"cannot serve metrics: {log.describe(error)}")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = CLIENT_SECONDS

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            encode, content_type = choose_encoder("")
            self._reply(HTTPStatus.OK, encode(self.server.registry), content_type)
        elif path != "/healthz":
            self._reply(HTTPStatus.NOT_FOUND, b"There are /metrics and /healthz.\n")
        elif problem := self.server.health.problem():
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, f"{problem}\n".encode())
        else:
            self._reply(HTTPStatus.OK, b"ok\n")

    do_HEAD = do_GET

    def _reply(self, code: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response_only(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not worth a line each."""


def serve_metrics(listener: socket.socket, status: Status, health: Health) -> None:
    """Serve in the background until the process ends."""
    server = _Server(listener, status, health)
    threading.Thread(target=server.serve_forever, args=(3600,), name="http", daemon=True).start()
