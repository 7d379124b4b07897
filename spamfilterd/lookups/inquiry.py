"""One message's look-ups, under one deadline.

The checks run at once on what the cache holds. If they asked for more, `finish` waits, and runs
them again as answers come in. Whatever is missing at the deadline stays unknown. DNS trouble never
raises, and a message causes at most MAX_QUESTIONS look-ups.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from spamfilterd.checks.answers import NO_RECORDS, Answer, Dns, NoAnswer, RecordType
from spamfilterd.checks.results import Result
from spamfilterd.lookups.query import Question, can_ask
from spamfilterd.lookups.resolver import Lookup, Resolver

MAX_QUESTIONS = 200


class Inquiry:
    """Only for the thread of the resolver's event loop."""

    def __init__(self, resolver: Resolver, check: Callable[[Dns], list[Result]]) -> None:
        self._resolver, self._check = resolver, check
        self._deadline = monotonic() + resolver.timeout
        # An answer serves the whole message, even if it expires from the cache meanwhile.
        self._known: dict[Question, Answer | None] = {}
        self._started: dict[Question, Lookup] = {}
        self._awaited: set[Lookup] = set()
        self.results = check(self)

    @property
    def is_waiting(self) -> bool:
        return bool(self._awaited)

    async def finish(self) -> None:
        while self._awaited and (seconds := self._deadline - monotonic()) > 0:
            await asyncio.wait(self._awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            self._awaited = set()
            self.results = self._check(self)
            if self._resolver.is_down:
                break

    def ask(self, name: str, kind: RecordType) -> Answer:
        question = (name, kind)
        if answer := self._known.get(question) or self._find(question):
            return answer
        if question not in self._known:
            self._awaited.add(self._started[question])
        raise NoAnswer

    def expect(self, name: str, kind: RecordType) -> None:
        self._find((name, kind))

    def _find(self, question: Question) -> Answer | None:
        """Afterwards the question is either known, if only as a failure, or started."""
        if question in self._known:
            return self._known[question]
        answer = None
        if lookup := self._started.get(question):
            if not lookup.done():
                return None
            answer = lookup.result()
        elif entry := self._resolver.cache.get(question):
            answer = entry.answer
        elif not can_ask(question[0]):
            answer = NO_RECORDS
        elif len(self._started) < MAX_QUESTIONS and (lookup := self._resolver.look_up(question)):
            self._started[question] = lookup
            return None
        self._known[question] = answer
        return answer
