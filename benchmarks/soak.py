"""Check that the daemon's memory stays flat over half a million messages.

The corpora are replayed to the milter, each message with a Subject, sender and Message-ID that were
never seen before, so that any cache keyed on mail would grow. Each stretch also has abandoned
messages, a large message, a correction, a reload and a scrape. Exits 1 if a message goes unscored,
a worker is replaced, or memory after the first fifth grows by more than MAX_GROWTH.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.load import mail, milter
from benchmarks.load.usage import descriptors, pss_mib
from tests.support.daemon import Daemon

STRETCHES = 20
MAX_GROWTH = 0.05
MARK = b"qqqqzzzzqq"
NEW_FIELDS = b"Return-Path: <%s@%s.example>\nMessage-ID: <%s@x>\nSubject: %s\n" % ((MARK,) * 4)


def fresh(scripts: list[milter.Script], numbers: range) -> Iterator[milter.Script]:
    for number in numbers:
        unique = b"%010x" % number  # as long as MARK, so that the packets' lengths hold
        yield [(data.replace(MARK, unique), due) for data, due in scripts[number % len(scripts)]]


def disturb(daemon: Daemon, messages: list[bytes], stretch: int) -> None:
    for raw in messages[:100]:
        with daemon.connect() as connection:
            connection.begin(raw)
    daemon.send(mail.with_attachment(5_000_000, stretch))
    learnt = daemon.cli("learn", "spam" if stretch % 2 else "ham", input=messages[stretch])
    if learnt.returncode:
        sys.exit(f"learning failed: {learnt.stderr}")
    daemon.reload(f"tag_score = {5 + stretch % 2}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    parser.add_argument("--messages", type=int, default=500_000)
    args = parser.parse_args()
    names = ("modern", "spamassassin/train", "nvdimm/train")
    messages = [raw for name in names for raw in mail.corpus(args.corpora / name)]
    size, readings = args.messages // STRETCHES, []
    with tempfile.TemporaryDirectory() as work, Daemon(work) as daemon:
        path = Path(daemon.socket.removeprefix("unix:"))
        encoder = milter.Encoder(path)
        scripts = [encoder.encode(NEW_FIELDS + raw) for raw in messages]
        print(
            "| Messages | Anonymous memory, MiB | In the workers | Descriptors |\n|--:|--:|--:|--:|"
        )
        for stretch in range(STRETCHES):
            disturb(daemon, messages, stretch)
            numbers = range(stretch * size, (stretch + 1) * size)
            tally = milter.replay(path, fresh(scripts, numbers), clients=8)
            if tally.headers[b"X-Spam-Status"] != size:
                sys.exit(f"not every message was scored: {tally.verdicts}, {tally.headers}")
            if daemon.metric("worker_restarts_total"):
                sys.exit(f"a worker was replaced:\n{daemon.log[-2000:]}")
            readings.append(pss_mib([daemon.pid], "Pss_Anon"))
            held = descriptors([daemon.pid])
            shares = f"{readings[-1]:.1f} | {pss_mib(daemon.workers, 'Pss_Anon'):.1f}"
            print(f"| {numbers.stop:,} | {shares} | {held} |", flush=True)
    settled = readings[STRETCHES // 5 - 1]
    print(f"\nFrom the first fifth to the end: {settled:.1f} to {readings[-1]:.1f} MiB.")
    sys.exit(readings[-1] > settled * (1 + MAX_GROWTH))


if __name__ == "__main__":
    main()
