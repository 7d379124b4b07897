"""Counters in memory that the supervisor shares with its workers.

Each process writes only its own row, so nothing is locked. A replacement worker takes over its
predecessor's row, so totals never fall. All labels are fixed here: none comes from mail.
"""

import mmap
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from itertools import count, product
from typing import NamedTuple, TypeVar

from spamfilterd.checks.results import RANKS, TROUBLE
from spamfilterd.mail.limits import LIMIT_NAMES
from spamfilterd.server.rule_hits import RuleHits

Key = TypeVar("Key", bound=Hashable)
_places = count()


class Histogram(NamedTuple):
    bounds: tuple[float, ...]
    first: int  # then one place for each bound, and one for the rest
    total: int


def _table(keys: Iterable[Key]) -> dict[Key, int]:
    return {key: next(_places) for key in keys}


def _histogram(*bounds: float) -> Histogram:
    places = [next(_places) for _ in range(len(bounds) + 2)]
    return Histogram(bounds, places[0], places[-1])


MESSAGES = _table(
    [
        ("ham", "accept"),
        *product(["spam"], ["accept", "tag", "quarantine", "reject"]),
        ("skipped", "accept"),
        ("error", "accept"),
        ("error", "tempfail"),
    ]
)
ERRORS = _table(
    [
        "callback",
        "scoring",
        "timeout",
        "spool",
        "reply",
        "reload",
        "log",
        "record",
        "history",
        "quarantine",
        "spamd_request",
        "milter_request",
    ]
)
LIMITS = _table([*LIMIT_NAMES, "spool"])
SCORE = _histogram(-40, -30, -20, -10, -5, 0, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50)
SCAN_SECONDS = _histogram(0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
MESSAGE_BYTES = _histogram(*(1024 << 2 * step for step in range(9)))
UNSEEN = _histogram(0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
DNS_WAIT_SECONDS = _histogram(0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
DNS_QUERIES = _table(["answered", "failed", "timeout", "refused", "skipped"])
VERIFICATIONS = _table(["complete", "incomplete"])
SENDER_CHECKS = _table(
    (method, "unknown" if result == TROUBLE else result)
    for method, results in RANKS.items()
    for result in results
)
IS_DNS_DOWN = next(_places)
HEARTBEAT = next(_places)
CONNECTIONS = next(_places)
IN_FLIGHT = next(_places)
DOCTOR_GREETINGS = next(_places)  # how often an MTA has passed on the HELO of `doctor`
IS_STUCK = next(_places)  # why the worker is ending, or being killed
GENERATION = next(_places)  # in the supervisor's row: how many reloads it has sent
_WIDTH = next(_places)
_DOUBLE_BYTES = 8


class Row:
    """One process's counters."""

    def __init__(self, values: "memoryview[float]") -> None:
        self.values = values
        self.rule_hits = RuleHits()

    def observe(self, histogram: Histogram, value: float) -> None:
        bounds, first, total = histogram
        self.values[first + bisect_left(bounds, value)] += 1
        self.values[total] += value


class Counters:
    def __init__(self, workers: int) -> None:
        memory = memoryview(mmap.mmap(-1, (workers + 1) * _WIDTH * _DOUBLE_BYTES)).cast("d")
        rows = [Row(memory[start : start + _WIDTH]) for start in range(0, len(memory), _WIDTH)]
        self.supervisor, *self.workers = rows

    def rule_hits(self, names: Iterable[str]) -> dict[str, int]:
        rows = [row.rule_hits.by_hash() for row in self.workers]
        return {name: sum(row.get(hash(name), 0) for row in rows) for name in names}

    def totals(self) -> list[float]:
        rows = [row.values.tolist() for row in (self.supervisor, *self.workers)]
        return [sum(column) for column in zip(*rows, strict=True)]
