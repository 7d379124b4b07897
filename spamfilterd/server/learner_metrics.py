"""The learner's figures for /metrics. A scrape waits at most a second, and never for the store."""

import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError


class Figures(msgspec.Struct):
    """What the learner last saw. Counters run from its start."""

    store_up: bool = False
    synced: float = msgspec.field(default_factory=time.time)
    unusable: bool = False
    pinned: bool = False
    base_created: float | None = None
    corrections_active: int = 0
    suspect_accounts: int = 0
    hosts: int = 1
    hosts_behind: int = 0
    retrain_failures: int = 0
    messages: dict[str, int] = {}
    gate_results: dict[str, int] = {}
    corrections: dict[str, int] = msgspec.field(
        default_factory=lambda: {"to_spam": 0, "to_ham": 0, "confirmed": 0}
    )


class LearnerCollector(Collector):
    def __init__(self, state_dir: Path) -> None:
        self._socket = state_dir / control.LEARNER_SOCKET

    def describe(self) -> Iterator[Metric]:
        return iter(())  # or registering would scrape

    def collect(self) -> Iterator[Metric]:
        try:
            reply = control.request(self._socket, {"do": "figures"}, timeout=1.0)
        except SpamfilterError:
            reply = None
        yield _gauge("learner_up", "Whether the learner answers.", reply is not None)
        if reply is not None:
            yield from _families(msgspec.convert(reply, Figures))


def _families(figures: Figures) -> Iterator[Metric]:
    now = time.time()
    yield _gauge("store_up", "Whether the store answers.", figures.store_up)
    yield _gauge(
        "store_sync_age_seconds",
        "Time since this host last knew that it scored with the store's newest state.",
        now - figures.synced,
    )
    yield _gauge("hosts", "Hosts that share the store.", figures.hosts)
    yield _gauge("hosts_behind", "Hosts that are silent or out of date.", figures.hosts_behind)
    yield _gauge("suspect_accounts", "Accounts that seem to be stolen.", figures.suspect_accounts)
    yield _gauge("model_unusable", "Whether the stored model cannot be used.", figures.unusable)
    yield _gauge("model_pinned", "Whether automatic refits are suspended.", figures.pinned)
    yield _gauge(
        "corrections_active", "Labels that act as corrections.", figures.corrections_active
    )
    if figures.base_created is not None:
        yield _gauge(
            "base_model_age_seconds", "Age of the active model.", now - figures.base_created
        )
    yield CounterMetricFamily(
        "spamfilterd_retrain_failures", "Refits that ended in an error.", figures.retrain_failures
    )
    for kind, name, text, label, values in (
        (GaugeMetricFamily, "ledger_messages", "Labelled messages.", "class", figures.messages),
        (CounterMetricFamily, "gate_results", "Candidates judged.", "result", figures.gate_results),
        (
            CounterMetricFamily,
            "corrections",
            "Labels taught here.",
            "direction",
            figures.corrections,
        ),
    ):
        family = kind(f"spamfilterd_{name}", text, labels=[label])
        for key, value in values.items():
            family.add_metric([key], value)
        yield family


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"spamfilterd_{name}", text, float(value))
