"""CPU time and memory of processes with all their descendants, from Linux's /proc."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def family(roots: Iterable[int]) -> list[int]:
    members = list(roots)
    for pid in members:
        with suppress(OSError):
            for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(OSError):  # threads come and go
                    members += [
                        int(n) for n in listing.read_text().split() if int(n) not in members
                    ]
    return members


def cpu_seconds(roots: Iterable[int]) -> float:
    """User and system time, that of children which have ended included."""
    total = 0.0
    for pid in family(roots):
        with suppress(OSError):
            # clock_getcpuclockid(3) counts nanoseconds, where /proc has ticks of 10 ms.
            total += time.clock_gettime(~pid << 3 | 2)
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def pss_mib(roots: Iterable[int], field: str = "Pss") -> float:
    """Proportional set size: a page that several processes share counts once.

    The field Pss_Anon leaves out mapped files, whose share moves with what else the machine runs.
    """
    total = 0
    for pid in family(roots):
        with suppress(OSError, IndexError):
            figures = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += int(figures.split(f"{field}:")[1].split()[0])
    return total / 1024
