"""Time spamfilterd and its rivals in turn, and print the table of docs/measurements.md.

Needs root and an idle machine. Everything runs in a network namespace with only loopback.
"""

import argparse
import os
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.rivals import debian13
from benchmarks.rivals.peer import sandbox
from benchmarks.speed import (
    command_rows,
    learning_rows,
    milter_rows,
    mta_rows,
    store_rows,
    verified_rows,
)
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import HEADING

ROWS = {
    "plain": milter_rows.plain,
    "commercial": milter_rows.commercial,
    "notices": milter_rows.notices,
    "modern": milter_rows.modern,
    "non-latin": milter_rows.non_latin,
    "large": milter_rows.large,
    "verified": verified_rows.verified,
    "memory": milter_rows.memory,
    "start": milter_rows.start,
    "postfix": mta_rows.postfix,
    "sendmail": mta_rows.sendmail,
    "spamc": mta_rows.spamc,
    "scan": command_rows.scan,
    "scan-one": command_rows.scan_one,
    "train-small": command_rows.train_small,
    "train": command_rows.train,
    "train-at-scale": command_rows.train_at_scale,
    "learn": learning_rows.learn,
    "store": store_rows.store,
}
QUICK_ROWS = ("plain", "commercial", "memory")


def machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {name[1] if name else os.uname().machine}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, help="default: all")
    parser.add_argument("--quick", action="store_true", help="only the main CPU and memory ratios")
    parser.add_argument("--rounds", type=int, default=5, help="paired measurements for each row")
    parser.add_argument("--scale", type=float, default=1, help="below 1, less mail in each round")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("/var/cache/spamfilterd-speed"),
        help="keeps the rivals' trained databases; delete it if the corpora change",
    )
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode
    os.environ["SPAMFILTERD_CONFIG"] = os.devnull  # default settings, whatever this machine has
    tempfile.tempdir = str(args.cache.resolve())  # Sendmail refuses a socket below /tmp
    debian13.prepare()
    failed = []
    with sandbox() as (work, stack):
        work.chmod(0o755)
        rig = Rig(
            args.corpora.resolve(), args.cache, work, stack, args.rounds, args.scale, args.quick
        )
        print(HEADING, flush=True)
        for name in QUICK_ROWS if args.quick else args.rows:
            began = time.monotonic()
            try:
                for row in ROWS[name](rig):
                    print(row, flush=True)
            except Exception:  # the other rows are still worth their minutes
                traceback.print_exc()
                failed.append(name)
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"\n{machine()}, Python {sys.version.split()[0]}; medians of {args.rounds} rounds.")
    if failed:
        sys.exit(f"These rows failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
