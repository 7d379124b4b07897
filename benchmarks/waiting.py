"""Measure what one worker does while something waits: a look-up, a connection or a large message.

Exits 1 if a figure misses its bound. The Sendmail rows need root and scripts/unpack-mtas.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.load import mail, milter
from benchmarks.load.memory_disk import temporary_files_in_memory
from benchmarks.load.usage import cpu_seconds
from benchmarks.speed.table import figure, in_turn
from tests.support.daemon import HAM, Daemon
from tests.support.hostile import HOSTILE
from tests.support.mta import Mta, submit
from tests.support.postfix import Postfix
from tests.support.sendmail import Sendmail

WAIT_100_MS = """
import asyncio
from spamfilterd.server.scanner import Scanner

async def gather_facts(*arguments, real=Scanner._gather_facts):
    await asyncio.sleep(0.1)
    return await real(*arguments)

Scanner._gather_facts = gather_facts
"""


class Row(NamedTuple):
    work: str
    value: float
    bound: float
    is_floor: bool = False


def replay(daemon: Daemon, messages: list[bytes], clients: int) -> milter.Tally:
    scripts = list(map(milter.Encoder(daemon.socket).encode, messages))
    tally = milter.replay(daemon.socket, scripts, clients)
    if tally.headers[b"X-Spam-Status"] != len(messages):
        sys.exit(f"not every message was scored: {tally.verdicts}, {tally.headers}")
    return tally


def look_ups(work: Path, messages: list[bytes]) -> Iterator[Row]:
    with Daemon(work, workers=1, prelude=WAIT_100_MS) as daemon:
        rate = len(messages) / replay(daemon, messages, clients=100).seconds
    yield Row("Messages a second from 100 clients, when each waits 100 ms", rate, 500, True)


def idle_connections(work: Path, messages: list[bytes]) -> Iterator[Row]:
    def cpu(daemon: Daemon, number: int) -> float:
        before = cpu_seconds(daemon.workers)
        replay(daemon, messages[number::9], clients=8)
        return cpu_seconds(daemon.workers) - before

    with Daemon(work, workers=1, tcp=True) as daemon:

        def crowded(number: int) -> float:
            with ExitStack() as stack:
                for _ in range(500):
                    stack.enter_context(daemon.connect())
                seconds = cpu(daemon, number)
            daemon.send(HAM)  # by its answer, the closes have been dealt with
            return seconds

        pairs = list(in_turn(9, crowded, lambda number: cpu(daemon, number)))
    ratio = median(beside / alone for beside, alone in pairs)
    yield Row("CPU for a message beside 500 idle TCP connections, to that beside none", ratio, 1.1)


def large_messages(work: Path, messages: list[bytes]) -> Iterator[Row]:
    large = [make(0.5) for make in HOSTILE.values()]
    with Daemon(work, workers=1) as daemon, ThreadPoolExecutor(1) as pool:
        scripts = list(map(milter.Encoder(daemon.socket).encode, large))
        sending, waits = pool.submit(milter.replay, daemon.socket, scripts, 2), []
        while not sending.done():
            waits += replay(daemon, [messages[len(waits) % len(messages)]], 1).latencies
            time.sleep(0.005)
        sending.result()
    yield Row("Ms for a small message among hostile large ones: median", 1000 * median(waits), 20)
    yield Row("The same: the longest", 1000 * max(waits), 500)


def later_messages_ms(mta: Mta) -> float:
    """The median time for small messages that share an SMTP session."""
    times = []
    with mta.connect() as session:
        for _ in range(30):
            began = time.perf_counter()
            assert submit(session, HAM).code == 250
            times.append(1000 * (time.perf_counter() - began))
    return median(times[1:])


def stalls(work: Path, _messages: list[bytes]) -> Iterator[Row]:
    with Daemon(work, workers=1, tcp=True) as daemon, temporary_files_in_memory():
        for kind in (Postfix, Sendmail):
            with kind("") as bare, kind(daemon.socket) as filtered:
                added = later_messages_ms(filtered) - later_messages_ms(bare)
            yield Row(f"Ms added to a session's later messages, {kind.__name__} on TCP", added, 10)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waiting", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    messages = mail.corpus(parser.parse_args().corpora / "spamassassin/test")
    has_missed = False
    print("| One worker | Measured | Bound |\n|---|--:|--:|")
    for measure in (look_ups, idle_connections, large_messages, stalls):
        with tempfile.TemporaryDirectory() as work:
            for row in measure(Path(work), messages):
                bound = f"{'at least' if row.is_floor else 'at most'} {row.bound:g}"
                print(f"| {row.work} | {figure(row.value)} | {bound} |", flush=True)
                has_missed |= row.value < row.bound if row.is_floor else row.value > row.bound
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
