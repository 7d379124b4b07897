"""CPU time and memory of processes with all their descendants, from Linux's /proc."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spamfilterd.server import process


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
    return sum(map(process.cpu_seconds, family(roots)))


def pss_mib(roots: Iterable[int], field: str = "Pss") -> float:
    """Proportional set size: a page that several processes share counts once.

    The field Pss_Anon leaves out mapped files, whose share moves with what else the machine runs.
    """
    return sum(process.memory_bytes(pid, field) for pid in family(roots)) / 2**20


def descriptors(roots: Iterable[int]) -> int:
    return sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in family(roots))
