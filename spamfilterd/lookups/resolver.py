"""A worker's view of DNS: the cache, the questions under way, and the breakers.

It belongs to one event loop. Nothing here raises: a look-up that fails gives None. A question is
asked once however many messages want it, and at most MAX_UNDER_WAY are open at a time.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

from spamfilterd.base import log
from spamfilterd.checks.answers import NO_RECORDS, Answer
from spamfilterd.checks.blocklists import is_refusal, read_blocklists
from spamfilterd.lookups.breaker import QUICK_SHARE, ResolverBreaker, ZoneBreaker
from spamfilterd.lookups.cache import Cache
from spamfilterd.lookups.query import DnsFailure, Question, query
from spamfilterd.lookups.servers import Servers
from spamfilterd.settings.load import Settings

MAX_UNDER_WAY = 500  # each has a socket
MAX_UNDER_WAY_WHILE_DOWN = 8
# How long a failure is remembered. One that was quick costs little to repeat.
QUICK_FAILURE_TTL = 1.0
SLOW_FAILURE_TTL = 30.0
RESOLVER_KEYS = ("verify", "dns_servers", "dns_timeout", "dns_blocklists")

Lookup = asyncio.Task[Answer | None]


class Resolver:
    """`count` is told what became of each question that the cache could not answer: answered,
    failed, timeout, refused (by a blocklist) or skipped. Outages are logged if `is_logged`.
    """

    def __init__(
        self,
        settings: Settings,
        count: Callable[[str], None] = lambda result: None,
        is_logged: bool = False,
    ) -> None:
        self.timeout = settings.dns_timeout
        self.cache = Cache()
        self._servers = Servers(settings.dns_servers)
        self._breaker = ResolverBreaker(self._servers, self.timeout, self._on_breaker_change)
        self._zones = {
            f".{blocklist.zone}": ZoneBreaker(blocklist.name)
            for blocklist in read_blocklists(settings.dns_blocklists).values()
        }
        self._under_way: dict[Question, Lookup] = {}
        self._count, self._is_logged = count, is_logged

    @property
    def is_down(self) -> bool:
        return self._breaker.is_open

    def look_up(self, question: Question) -> Lookup | None:
        """Start or join a look-up. None if it is not worth waiting for."""
        zone = self._zone(question)
        if question not in self._under_way:
            room = MAX_UNDER_WAY_WHILE_DOWN if self.is_down else MAX_UNDER_WAY
            if len(self._under_way) >= room or (zone and not zone.take_turn()):
                self._count("skipped")
                return None
            self._under_way[question] = asyncio.create_task(self._fetch(question, zone))
        return None if self.is_down or (zone and zone.is_open) else self._under_way[question]

    def close(self) -> None:
        """Stop probing. Questions under way end by themselves."""
        self._breaker.close()

    def _zone(self, question: Question) -> ZoneBreaker | None:
        name, kind = question
        zones = (zone for suffix, zone in self._zones.items() if name.endswith(suffix))
        return next(zones, None) if kind == "A" else None

    async def _fetch(self, question: Question, zone: ZoneBreaker | None) -> Answer | None:
        began, answer = monotonic(), None
        try:
            records, ttl, server = await query(
                question, self._servers.in_order(), self.timeout, self._breaker.note_delay
            )
        except (DnsFailure, TimeoutError) as error:
            result = "timeout" if isinstance(error, TimeoutError) else "failed"
            is_quick = monotonic() - began < self.timeout * QUICK_SHARE
            ttl = QUICK_FAILURE_TTL if is_quick else SLOW_FAILURE_TTL
            if result == "failed" and not is_quick:
                self._breaker.note_delay()
        else:
            answer = Answer(records) if records else NO_RECORDS
            result = "refused" if zone and is_refusal(records) else "answered"
            self._servers.prefer(server)
            self._breaker.note_answer()
        finally:
            del self._under_way[question]
        self.cache.put(question, answer, ttl)
        self._count(result)
        if zone and not self.is_down:
            self._note_zone(zone, result)
        return answer

    def _note_zone(self, zone: ZoneBreaker, result: str) -> None:
        was_open = zone.is_open
        zone.note(result == "answered")
        if zone.is_open and not was_open:
            self._log("warning", f"the blocklist {zone.name} is left out for now ({result})")
        elif was_open and not zone.is_open:
            self._log("info", f"the blocklist {zone.name} answers again")

    def _on_breaker_change(self) -> None:
        if self.is_down:
            servers = ", ".join(server.host_port for server in self._servers.in_order())
            self._log("warning", f"DNS does not answer ({servers}): senders go unverified")
        else:
            self.cache.forget_failures()
            self._log("info", "DNS answers again")

    def _log(self, level: str, text: str) -> None:
        if self._is_logged:
            log.event(level, text)
