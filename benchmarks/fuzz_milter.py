"""Feed damaged milter conversations to the codec, and to a real worker.

Exits 1 if the codec raises anything but ProtocolError, if the events depend on where the input is
cut, or if the worker counts a fault of its own, dies or keeps a connection.
"""

import argparse
import random
import socket
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise

from spamfilterd.protocols.milter.codec import ProtocolError
from tests.support.daemon import Daemon, wait_for
from tests.support.milter_packets import damaged_conversation, decode


def events_or_none(pieces: list[bytes]) -> list | None:
    with suppress(ProtocolError):
        return decode(pieces)
    return None


def converse(daemon: Daemon, data: bytes) -> None:
    with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
        connection.settimeout(30)
        connection.connect(daemon.socket.removeprefix("unix:"))
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(65536):
            pass


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz_milter", description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chance, tried, refused = random.Random(args.seed), 0, 0
    with tempfile.TemporaryDirectory() as work, Daemon(work, workers=1, learner=False) as daemon:
        deadline = time.monotonic() + args.seconds
        while time.monotonic() < deadline:
            data = damaged_conversation(chance)
            cuts = [0, *sorted(chance.sample(range(len(data)), 20)), len(data)]
            events = events_or_none([data])
            if events != events_or_none([data[start:end] for start, end in pairwise(cuts)]):
                sys.exit(f"cuts at {cuts} change the events of {data!r}")
            converse(daemon, data)
            tried, refused = tried + 1, refused + (events is None)
        wait_for(lambda: daemon.metric("connections") == 0, "the connections to close")
        faults = daemon.metric("errors_total") + daemon.metric("worker_restarts_total")
        faults -= daemon.metric("errors_total", cause="milter_request")
        scored = daemon.metric("score_count")
        print(f"{tried:,} conversations, {refused:,} refused, {scored:,.0f} messages scored")
        print(f"{faults:g} faults")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
