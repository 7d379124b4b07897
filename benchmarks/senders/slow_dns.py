"""Load the daemon while DNS is slow, and then while it is silent.

Each message has two signatures and a domain that the daemon has never seen, so it needs three
look-ups. The DNS server has a process of its own, and shares the machine, as the clients do.
"""

import argparse
import multiprocessing
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.load import mail, milter
from benchmarks.load.usage import cpu_seconds
from benchmarks.senders.signed import from_domain, records, signed_twice
from tests.support.daemon import Daemon, free_port, is_listening, wait_for
from tests.support.dns import SILENT, PrivateDns

CLIENTS = 50
DELAY_SECONDS = 0.1


@contextmanager
def dns_process(server: PrivateDns) -> Iterator[None]:
    def serve() -> None:
        with server:
            threading.Event().wait()

    process = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    process.start()
    try:
        wait_for(lambda: is_listening(server.port), "DNS")
        yield
    finally:
        process.kill()


def run(server: PrivateDns, messages: list[bytes]) -> None:
    with (
        dns_process(server),
        tempfile.TemporaryDirectory() as work,
        Daemon(work, server.config) as daemon,
    ):
        path = Path(daemon.socket.removeprefix("unix:"))
        scripts = list(map(milter.Encoder(path).encode, messages))
        before = cpu_seconds([daemon.pid])
        tally = milter.replay(path, scripts, CLIENTS)
        cpu, count, waits = (
            cpu_seconds([daemon.pid]) - before,
            len(scripts),
            sorted(tally.latencies),
        )
        passes = {
            method: int(daemon.metric("sender_checks_total", method=method, result="pass"))
            for method in ("spf", "dkim", "dmarc")
        }
        print(
            f"    {tally.headers[b'X-Spam-Status']} of {count} scored, "
            f"{count / tally.seconds:.0f} a second, {1000 * cpu / count:.2f} ms of CPU each\n"
            f"    median {waits[count // 2]:.3f} s, longest {waits[-1]:.3f} s, "
            f"{sum(wait > 1 for wait in waits)} over 1 s; passes: {passes}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    parser.add_argument("--count", type=int, default=2000)
    args = parser.parse_args()
    corpus = mail.corpus(args.corpora / "spamassassin/test")[: args.count]
    domains = [f"sender{number}.example" for number in range(len(corpus))]
    messages = [
        signed_twice(moved, domain)
        for raw, domain in zip(corpus, domains, strict=True)
        if (moved := from_domain(raw, domain))
    ]
    print(f"Answers take {DELAY_SECONDS * 1000:.0f} ms, {CLIENTS} clients")
    run(PrivateDns(records(domains), delay=DELAY_SECONDS, port=free_port()), messages)
    print(f"DNS is silent, {CLIENTS} clients")
    silent = PrivateDns(port=free_port())
    silent.faults[""] = SILENT
    run(silent, messages)


if __name__ == "__main__":
    main()
