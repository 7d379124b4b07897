"""Circuit breakers: while a resolver or a blocklist is down, mail does not wait for it.

Nothing here raises. At most one probe is under way at a time.
"""

import asyncio
import secrets
from collections.abc import Callable
from time import monotonic

from spamfilterd.lookups.query import TRIES, DnsFailure, Question, query
from spamfilterd.lookups.servers import Servers

PROBE_PAUSE_SECONDS = 1.0
QUICK_SHARE = 0.1  # of dns_timeout: a failure that comes sooner holds up no mail
ZONE_FAILURES = 3
ZONE_PAUSE_SECONDS = 30.0


def probe_question() -> Question:
    """A name that no cache holds, so that the resolver must reach the Internet to deny it."""
    return f"_dmarc.{secrets.token_hex(12)}.com", "TXT"


class ResolverBreaker:
    """Senders choose the names that we ask for, so unanswered questions alone never open this.

    They set off a probe, for a name of our own choice. It opens if that goes unanswered too, with
    no other answer in the meantime. Probes then go on, and the first answer to anything closes it.
    """

    def __init__(self, servers: Servers, timeout: float, on_change: Callable[[], None]) -> None:
        self.is_open = False
        self._servers, self._timeout, self._on_change = servers, timeout, on_change
        self._last_answer = 0.0
        self._probing: asyncio.Task[None] | None = None

    def note_answer(self) -> None:
        self._last_answer = monotonic()
        self._set(is_open=False)

    def note_delay(self) -> None:
        if self._probing is None:
            self._probing = asyncio.create_task(self._probe_until_answered())

    def close(self) -> None:
        if self._probing:
            self._probing.cancel()

    async def _probe_until_answered(self) -> None:
        # The first probe ends just before the question that set it off, which has had one try.
        seconds = self._timeout * (TRIES - 1.1) / TRIES
        while True:
            began = monotonic()
            if await self._is_prompt(seconds):
                self.note_answer()
            elif self._last_answer < began:
                self._set(is_open=True)
            await asyncio.sleep(PROBE_PAUSE_SECONDS if self.is_open else 0)
            if not self.is_open:
                break
            seconds = self._timeout
        self._probing = None

    async def _is_prompt(self, seconds: float) -> bool:
        began = monotonic()
        try:
            await query(probe_question(), self._servers.in_order(), seconds)
        except (DnsFailure, TimeoutError):
            return monotonic() - began < self._timeout * QUICK_SHARE
        return True

    def _set(self, is_open: bool) -> None:
        if is_open != self.is_open:
            self.is_open = is_open
            self._on_change()


class ZoneBreaker:
    """Opens when a blocklist fails or refuses ZONE_FAILURES times running."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._failures = 0
        self._next_try = 0.0

    @property
    def is_open(self) -> bool:
        return self._failures >= ZONE_FAILURES

    def note(self, is_answer: bool) -> None:
        self._failures = 0 if is_answer else self._failures + 1

    def take_turn(self) -> bool:
        """Whether to ask now. While it is open, one question goes out after each pause."""
        if self.is_open:
            if monotonic() < self._next_try:
                return False
            self._next_try = monotonic() + ZONE_PAUSE_SECONDS
        return True
