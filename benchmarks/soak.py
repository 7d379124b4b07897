"""Check that the daemon's memory stays flat over half a million messages.

The corpora are replayed to the milter, each message with a Subject, sender and Message-ID that were
never seen before, so that any cache keyed on mail would grow. Each stretch also has abandoned
messages, a large message, a correction, a reload and a scrape. With --postfix the mail goes
through a private Postfix, which needs root. Exits 1 if a message goes unscored, a worker is
replaced, or after the first fifth, memory grows by more than MAX_GROWTH or descriptors leak.
"""

import argparse
import socket
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.load import mail, milter, smtp
from benchmarks.load.memory_disk import temporary_files_in_memory
from benchmarks.load.usage import descriptors, pss_mib
from tests.support.daemon import Daemon
from tests.support.postfix import Postfix

STRETCHES = 20
MAX_GROWTH = 0.05
SPARE_DESCRIPTORS = 10  # the learner's come and go
CLIENTS = 8
MARK = b"qqqqzzzzqq"
NEW_FIELDS = b"Return-Path: <%s@%s.example>\nMessage-ID: <%s@x>\nSubject: %s\n" % ((MARK,) * 4)


def unique(data: bytes, number: int) -> bytes:
    return data.replace(MARK, b"%010x" % number)  # as long as MARK, so packets' lengths hold


def direct_sender(daemon: Daemon, messages: list[bytes]) -> Callable[[range], object]:
    encoder = milter.Encoder(daemon.socket)
    scripts = [encoder.encode(NEW_FIELDS + raw) for raw in messages]

    def fresh(number: int) -> milter.Script:
        return [(unique(data, number), due) for data, due in scripts[number % len(scripts)]]

    return lambda numbers: milter.replay(daemon.socket, map(fresh, numbers), CLIENTS)


def postfix_sender(postfix: Postfix, messages: list[bytes]) -> Callable[[range], object]:
    encoded = [smtp.encode(NEW_FIELDS + raw) for raw in messages]

    def send(number: int) -> None:
        connection = socket.create_connection(("127.0.0.1", postfix.port), 120)
        smtp.submit(connection, unique(encoded[number % len(encoded)], number), smtp.REMOTE)

    def send_all(numbers: range) -> None:
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(send, numbers))

    return send_all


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
    parser.add_argument("--postfix", action="store_true", help="instead of the milter directly")
    args = parser.parse_args()
    names = ("modern", "spamassassin/train", "nvdimm/train")
    messages = [raw for name in names for raw in mail.corpus(args.corpora / name)]
    size, readings, held = args.messages // STRETCHES, [], []
    with tempfile.TemporaryDirectory() as work, Daemon(work) as daemon, ExitStack() as stack:
        if args.postfix:
            stack.enter_context(temporary_files_in_memory())
            discarding = "virtual_transport = discard\nhopcount_limit = 1000"
            send = postfix_sender(stack.enter_context(Postfix(daemon.socket, discarding)), messages)
        else:
            send = direct_sender(daemon, messages)
        print(
            "| Messages | Anonymous memory, MiB | In the workers | Descriptors |\n|--:|--:|--:|--:|"
        )
        for stretch in range(STRETCHES):
            disturb(daemon, messages, stretch)
            numbers = range(stretch * size, (stretch + 1) * size)
            before = daemon.metric("score_count")
            send(numbers)
            if (scored := daemon.metric("score_count") - before) != size:
                sys.exit(f"{scored:g} of {size} messages were scored:\n{daemon.log[-2000:]}")
            if daemon.metric("worker_restarts_total"):
                sys.exit(f"a worker was replaced:\n{daemon.log[-2000:]}")
            readings.append(pss_mib([daemon.pid], "Pss_Anon"))
            held.append(descriptors([daemon.pid]))
            shares = f"{readings[-1]:.1f} | {pss_mib(daemon.workers, 'Pss_Anon'):.1f}"
            print(f"| {numbers.stop:,} | {shares} | {held[-1]} |", flush=True)
    settled = readings[STRETCHES // 5 - 1]
    print(f"\nFrom the first fifth to the end: {settled:.1f} to {readings[-1]:.1f} MiB.")
    has_leaked = held[-1] > held[STRETCHES // 5 - 1] + SPARE_DESCRIPTORS
    sys.exit(has_leaked or readings[-1] > settled * (1 + MAX_GROWTH))


if __name__ == "__main__":
    main()
