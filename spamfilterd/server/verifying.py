"""Where a message waits for DNS. Other messages go on meanwhile.

Neither DNS trouble nor a fault in a check keeps a message from being scored. Raises only Stuck.
"""

import time
from typing import NamedTuple

from spamfilterd.base import log
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.results import TROUBLE, Result, facts_of
from spamfilterd.checks.verification import Verification
from spamfilterd.engine.engine import Engine
from spamfilterd.lookups.inquiry import Inquiry
from spamfilterd.lookups.resolver import RESOLVER_KEYS, Resolver
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message
from spamfilterd.server.recorder import Recorder
from spamfilterd.server.spool import Spool
from spamfilterd.server.steps import Steps, Stuck
from spamfilterd.settings.load import Settings


class Gathered(NamedTuple):
    facts: Facts
    results: list[Result] | None = None  # for our own field; None if we checked nothing
    waited_seconds: float = 0.0


class FactGatherer:
    """One for each worker. Its cache outlives a reload that leaves the DNS settings alone."""

    def __init__(self, settings: Settings, steps: Steps, recorder: Recorder) -> None:
        self._settings, self._steps, self._recorder = settings, steps, recorder
        self._resolver = Resolver(settings, recorder.count_dns_query, is_logged=True)

    @property
    def is_dns_down(self) -> bool:
        return self._resolver.is_down

    def follow(self, settings: Settings) -> None:
        old, self._settings = self._settings, settings
        if settings is not old and any(
            getattr(settings, key) != getattr(old, key) for key in RESOLVER_KEYS
        ):
            self._resolver.close()
            self._resolver = Resolver(settings, self._recorder.count_dns_query, is_logged=True)

    async def gather(
        self, engine: Engine, spool: Spool, message: Message, envelope: Envelope
    ) -> Gathered:
        if not engine.sender_checks.asks_dns or engine.policy.is_outbound(envelope):
            return Gathered(engine.site.arriving_facts(message))
        self.follow(engine.settings)
        try:
            return await self._verify(engine, spool, message, envelope)
        except Stuck:
            raise
        except Exception as error:  # the message can still be scored, as from an unknown sender
            self._recorder.count_error("scoring", f"cannot verify a sender: {log.describe(error)}")
            return Gathered(Facts(incomplete=True), [Result("dmarc", TROUBLE)])

    async def _verify(
        self, engine: Engine, spool: Spool, message: Message, envelope: Envelope
    ) -> Gathered:
        def prepare() -> Verification:
            # Over spamd there is no client, and the MTA or a filter may have changed the message.
            is_intact = envelope.client is not None and not spool.error
            recorded = engine.site.arriving_results(message)
            return Verification(engine.sender_checks, message, envelope, recorded, is_intact)

        verification = await self._steps.run(spool, prepare)
        inquiry, waited = Inquiry(self._resolver, verification.results), 0.0
        if inquiry.is_waiting:
            began = time.perf_counter()
            await inquiry.finish()
            waited = time.perf_counter() - began
        facts = facts_of(inquiry.results)
        self._recorder.count_verification(facts, waited)
        return Gathered(facts, inquiry.results, waited)
