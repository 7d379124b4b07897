"""Measure the daemon's memory with 1,000 idle connections and 100 messages of 10 MB at once.

Half of the messages are attachments and half are text. Exits 1 if one goes unscored, if an idle
connection no longer works afterwards, or if memory passes the bound in docs/limits.md.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.load import mail, milter
from benchmarks.load.usage import pss_mib
from tests.support.daemon import HAM, Daemon

BOUND_MIB = 300
MESSAGE_BYTES = 10_000_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crowd", description=__doc__)
    parser.add_argument("--idle", type=int, default=1000)
    parser.add_argument("--large", type=int, default=100)
    parser.add_argument("--tcp", action="store_true", help="instead of a unix socket")
    args = parser.parse_args()
    large = [mail.with_attachment(MESSAGE_BYTES, 0), mail.long_text(MESSAGE_BYTES, 0, [HAM])]
    with (
        tempfile.TemporaryDirectory() as work,
        Daemon(work, tcp=args.tcp) as daemon,
        ExitStack() as stack,
    ):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        scripts = list(map(milter.Encoder(daemon.socket).encode, large))
        print(f"At rest: {pss_mib([daemon.pid]):.0f} MiB")
        idle = [stack.enter_context(daemon.connect()) for _ in range(args.idle)]
        print(f"With {args.idle:,} idle connections: {pss_mib([daemon.pid]):.0f} MiB")

        peak = 0.0
        with ThreadPoolExecutor(1) as pool:
            crowd = (scripts[number % 2] for number in range(args.large))
            running = pool.submit(milter.replay, daemon.socket, crowd, args.large)
            while not running.done():
                peak = max(peak, pss_mib([daemon.pid]))
                time.sleep(0.02)
        tally = running.result()
        scored = tally.headers[b"X-Spam-Status"]
        print(f"With {args.large} messages of 10 MB as well: {peak:.0f} MiB at most")
        print(f"{scored} of them scored, in {tally.seconds:.1f} s")

        served = sum("X-Spam-Status" in connection.send(HAM).headers for connection in idle)
        print(f"{served:,} of the idle connections then had a message scored")
        print(f"Afterwards: {pss_mib([daemon.pid]):.0f} MiB")
    sys.exit(scored != args.large or served != args.idle or peak > BOUND_MIB)


if __name__ == "__main__":
    main()
