"""DNS answers, kept for their time to live. Past MAX_WEIGHT, the least recently used go first."""

from collections import OrderedDict
from time import monotonic
from typing import NamedTuple

from spamfilterd.checks.answers import Answer
from spamfilterd.lookups.query import Question

MAX_TTL = 6 * 3600
MAX_EMPTY_TTL = 900  # so that a record that has just been published is soon seen
# An entry weighs its characters plus an allowance. With what the checks have parsed from it, it
# takes up to about fifteen times that in memory.
MAX_WEIGHT = 3_000_000
ENTRY_WEIGHT = 80
RECORD_WEIGHT = 10


class Entry(NamedTuple):
    answer: Answer | None  # None stands for a look-up that failed
    expires: float
    weight: int


class Cache:
    def __init__(self) -> None:
        self._entries: OrderedDict[Question, Entry] = OrderedDict()
        self._weight = 0

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, question: Question) -> Entry | None:
        entry = self._entries.get(question)
        if entry is None or entry.expires <= monotonic():
            return None
        self._entries.move_to_end(question)
        return entry

    def put(self, question: Question, answer: Answer | None, ttl: float) -> None:
        records = answer.records if answer else ()
        weight = ENTRY_WEIGHT + len(question[0]) + sum(len(one) + RECORD_WEIGHT for one in records)
        expires = monotonic() + min(ttl, MAX_TTL if records else MAX_EMPTY_TTL)
        self._remove(question)
        self._entries[question] = Entry(answer, expires, weight)
        self._weight += weight
        while self._weight > MAX_WEIGHT:
            self._remove(next(iter(self._entries)))

    def forget_failures(self) -> None:
        for question in [key for key, entry in self._entries.items() if entry.answer is None]:
            self._remove(question)

    def _remove(self, question: Question) -> None:
        if entry := self._entries.pop(question, None):
            self._weight -= entry.weight
