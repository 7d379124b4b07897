"""Rows that load the two milters directly, over unix sockets."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.load import mail, milter
from benchmarks.load.usage import cpu_seconds, pss_mib
from benchmarks.speed.rig import SPAMFILTER, Rig
from benchmarks.speed.table import Ratio, Rows, in_turn
from tests.support.daemon import wait_for

CLIENTS = 8
RSPAMD = "rspamd 3.12, Bayes only"


class Load(NamedTuple):
    cpu_ms: float
    per_second: float
    p99_ms: float


def load(path: Path, pids: list[int], messages: list[bytes], clients: int, marks: bool) -> Load:
    """`marks` says that every message must come back with a verdict header."""
    scripts = list(map(milter.Encoder(path).encode, messages))
    before = cpu_seconds(pids)
    tally = milter.replay(path, scripts, clients)
    cpu, count = cpu_seconds(pids) - before, len(messages)
    if tally.verdicts["accept"] != count or (marks and tally.headers[b"X-Spam-Status"] != count):
        raise RuntimeError(f"{path} did not score all {count}: {tally.verdicts}, {tally.headers}")
    p99 = sorted(tally.latencies)[count * 99 // 100]
    return Load(1000 * cpu / count, count / tally.seconds, 1000 * p99)


def compare(
    rig: Rig, batch: Callable[[int], list[bytes]], clients: int = CLIENTS
) -> list[tuple[Load, Load]]:
    ours, theirs = [rig.ours.pid], rig.rspamd.pids
    warm_up = rig.plain[-100:]
    load(rig.socket, ours, warm_up, CLIENTS, marks=True)
    encode = milter.Encoder(rig.rspamd_socket).encode
    if not milter.replay(rig.rspamd_socket, map(encode, warm_up), CLIENTS).headers[b"X-Spam"]:
        raise RuntimeError("rspamd tags nothing: it is not using its Bayes database")
    pairs = in_turn(
        rig.rounds,
        lambda number: load(rig.socket, ours, batch(number), clients, marks=True),
        lambda number: load(rig.rspamd_socket, theirs, batch(number), clients, marks=False),
    )
    return list(pairs)


def cpu_row(name: str, loads: list[tuple[Load, Load]], target: float | None) -> Ratio:
    pairs = [(ours.cpu_ms, theirs.cpu_ms) for ours, theirs in loads]
    return Ratio(f"Milter CPU per message, {name}", RSPAMD, "ms", pairs, at_most=target)


def corpus_rows(rig: Rig, name: str, messages: list[bytes], target: float | None) -> Rows:
    count = min(len(messages), 1000)
    loads = compare(rig, lambda number: rig.batch(messages, count, number))
    yield cpu_row(name, loads, target)
    if rig.is_quick:
        return
    rates = [(ours.per_second, theirs.per_second) for ours, theirs in loads]
    yield Ratio(f"Messages a second, {name}", RSPAMD, "/s", rates)
    waits = [(ours.p99_ms, theirs.p99_ms) for ours, theirs in loads]
    yield Ratio(f"p99 latency, {name}", RSPAMD, "ms", waits)


def modern(rig: Rig) -> Rows:
    return corpus_rows(rig, "`modern`", rig.modern, None)


def plain(rig: Rig) -> Rows:
    return corpus_rows(rig, "`spamassassin/test`", rig.plain, 0.35)


def commercial(rig: Rig) -> Rows:
    return corpus_rows(rig, "commercial HTML", mail.commercial_html(rig.corpora), None)


def notices(rig: Rig) -> Rows:
    return corpus_rows(rig, "HTML notices", mail.html_notices(rig.corpora), None)


def non_latin(rig: Rig) -> Rows:
    messages = mail.non_latin([*rig.modern, *rig.plain, *rig.nvdimm])
    loads = compare(rig, lambda _: rig.batch(messages, len(messages), 0))
    yield cpu_row(f"{len(messages)} in CJK and Cyrillic charsets", loads, None)


def large(rig: Rig) -> Rows:
    attachments = [mail.with_attachment(10_000_000, seed) for seed in range(rig.scaled(4))]
    yield cpu_row("10 MB attachment", compare(rig, lambda _: attachments, clients=1), 1 / 3)
    texts = [mail.long_text(2_000_000, seed, rig.plain) for seed in range(rig.scaled(4))]
    yield cpu_row("2 MB of text", compare(rig, lambda _: texts, clients=1), 1 / 3)


def memory(rig: Rig) -> Rows:
    compare(rig, lambda number: rig.batch(rig.modern, 50, number))  # in case this row runs alone
    pair = pss_mib([rig.ours.pid]), pss_mib(rig.rspamd.pids)
    work = "Memory of all processes after the rows above (PSS)"
    yield Ratio(work, "the same, with its Redis", "MiB", [pair])


def start(rig: Rig) -> Rows:
    def milliseconds_to_verdict(path: Path, began: float) -> float:
        def answered() -> bool:
            try:
                script = milter.Encoder(path).encode(rig.plain[0])
            except (FileNotFoundError, ConnectionRefusedError):
                return False
            return milter.replay(path, [script], 1).verdicts["accept"] == 1

        wait_for(answered, str(path), pause=0.005)
        return 1000 * (time.perf_counter() - began)

    def ours(_: int) -> float:
        path = rig.work / "restarted.sock"
        command: list[str | Path] = [
            SPAMFILTER.with_name("spamfilterd"),
            *("--state-dir", rig.work / "restarted"),
            *("--socket", f"unix:{path}", "--model", rig.model, "--workers", "2"),
        ]
        environment = os.environ | {"SPAMFILTERD_VERIFY": "false"}
        began = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as daemon:
            try:
                return milliseconds_to_verdict(path, began)
            finally:
                daemon.terminate()

    def theirs(_: int) -> float:
        rig.rspamd.stop()
        began = time.perf_counter()
        rig.rspamd.launch()
        return milliseconds_to_verdict(rig.rspamd_socket, began)

    assert rig.plain and rig.rspamd  # set up before the clock starts
    pairs = list(in_turn(rig.rounds, ours, theirs))
    yield Ratio("Start to first verdict", "rspamd's warm restart", "ms", pairs, at_most=1)
