"""Time messages built to hurt, through `scan` and the milter, under a 1 GiB address-space cap.

python -m benchmarks.hostile
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.accuracy.common import markdown
from spamfilterd.mail.message import read_message
from tests.support.daemon import Daemon
from tests.support.hostile import HOSTILE, MORE_HOSTILE, SHARED_WORK
from tests.support.labelled_mail import PROGRAM

CAP = ("prlimit", f"--as={1 << 30}")


def seconds(action: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def through_milter(daemon: Daemon, raw: bytes) -> None:
    if "X-Spam-Status" not in daemon.send(raw).headers:
        raise SystemExit(f"no verdict: {daemon.log[-500:]}")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, launcher=CAP) as daemon:
        path, workers = Path(folder, "message"), daemon.workers
        scan = [*CAP, PROGRAM, "--state-dir", daemon.state_dir, "scan", path]
        for name, build in (HOSTILE | SHARED_WORK | MORE_HOSTILE).items():
            raw, quarter = build(1), build(0.25)
            path.write_bytes(raw)
            whole, part = (min(seconds(read_message, m) for _ in range(3)) for m in (raw, quarter))
            growth = whole / part
            times = (
                seconds(subprocess.run, scan, check=True, stdout=subprocess.DEVNULL),
                seconds(through_milter, daemon, raw),
            )
            limits = ", ".join(read_message(raw).limits)
            rows.append([name, *(f"{took:.2f} s" for took in times), f"{growth:.1f}", limits])
        lost = len(set(workers) - set(daemon.workers))
    heads = [
        "Message",
        "`scan`",
        "Milter",
        "Reading time, over a quarter the size",
        "Limits passed",
    ]
    print(markdown(heads, rows))
    print(f"\nWorkers lost: {lost}.")


if __name__ == "__main__":
    main()
