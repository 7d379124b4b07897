"""Rows that go through a real MTA, or through `spamc`, one message at a time."""

import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.load import mail, smtp
from benchmarks.load.memory_disk import temporary_files_in_memory
from benchmarks.speed.milter_rows import RSPAMD
from benchmarks.speed.rig import RSPAMD_MILTER_PORT, Rig
from benchmarks.speed.table import Ratio, Rows, in_turn
from tests.support.daemon import Daemon
from tests.support.mta import Mta
from tests.support.postfix import Postfix
from tests.support.sendmail import Sendmail

MESSAGES = 60


def transaction_ms(mta: Mta, data: bytes) -> float:
    transaction = smtp.submit(mta._open_socket(None), data)
    if transaction.code != 250:
        raise RuntimeError(f"{type(mta).__name__} answered {transaction.code}")
    return 1000 * transaction.seconds


def added_time(
    rig: Rig, name: str, start: Callable[[str], Mta], ours: Daemon, theirs: str
) -> Ratio:
    """Each message goes to three MTAs in turn: with no filter, with us and with rspamd."""
    # Sendmail refuses a message that has been through many hops, or has large headers.
    messages = [raw for raw in rig.plain if raw.count(b"Received:") < 20 and len(raw) < 30_000]
    pairs = []
    with temporary_files_in_memory(), ExitStack() as stack:
        mtas = [stack.enter_context(start(milter)) for milter in ("", ours.socket, theirs)]
        for mta in mtas:
            transaction_ms(mta, smtp.encode(messages[-1]))  # starts its processes
        scored = ours.metric("score_count")
        for number in range(rig.rounds):
            added = []
            for turn, data in enumerate(map(smtp.encode, rig.batch(messages, MESSAGES, number))):
                order = [(turn + step) % 3 for step in range(3)]
                took = {index: transaction_ms(mtas[index], data) for index in order}
                added.append((took[1] - took[0], took[2] - took[0]))
            pairs.append((median(ms for ms, _ in added), median(ms for _, ms in added)))
        if ours.metric("score_count") - scored != rig.rounds * rig.scaled(MESSAGES):
            raise RuntimeError(f"not every message through {name} was scored")
    return Ratio(f"Time added to a message in {name}", RSPAMD, "ms", pairs, 1 / 2)


def postfix(rig: Rig) -> Rows:
    assert rig.rspamd
    yield added_time(rig, "Postfix, unix socket", Postfix, rig.ours, f"unix:{rig.rspamd_socket}")
    with rig.daemon("tcp", tcp=True) as ours:
        yield added_time(rig, "Postfix, TCP", Postfix, ours, f"inet:127.0.0.1:{RSPAMD_MILTER_PORT}")


def sendmail(rig: Rig) -> Rows:
    assert rig.rspamd
    yield added_time(rig, "Sendmail, unix socket", Sendmail, rig.ours, f"unix:{rig.rspamd_socket}")
    with rig.daemon("sendmail-tcp", tcp=True) as ours:
        yield added_time(
            rig, "Sendmail, TCP", Sendmail, ours, f"inet:127.0.0.1:{RSPAMD_MILTER_PORT}"
        )


def round_trip_ms(path: Path | str, messages: list[bytes]) -> float:
    times = []
    for raw in messages:
        began = time.perf_counter()
        command = ["spamc", "-x", "-s", str(len(raw) + 1), "-U", path]
        done = subprocess.run(command, input=raw, capture_output=True)
        times.append(1000 * (time.perf_counter() - began))
        if b"X-Spam-Status" not in done.stdout:
            raise RuntimeError(f"spamc got no verdict from {path}: {done.stderr!r}")
    return median(times)


def spamc(rig: Rig) -> Rows:
    def row(name: str, batch: Callable[[int], list[bytes]], target: float | None) -> Ratio:
        pairs = in_turn(
            rig.rounds,
            lambda number: round_trip_ms(daemon.spamd.removeprefix("unix:"), batch(number)),
            lambda number: round_trip_ms(spamassassin.socket, batch(number)),
        )
        work = f"`spamc` round trip, whole process, {name}"
        return Ratio(work, "SpamAssassin's spamd", "ms", list(pairs), at_most=target)

    with rig.spamassassin() as spamassassin, rig.daemon("spamd", spamd="unix") as daemon:
        yield row("`spamassassin/test`", lambda number: rig.batch(rig.plain, 25, number), 1 / 50)
        yield row("10 MB attachment", lambda seed: [mail.with_attachment(10_000_000, seed)], None)
