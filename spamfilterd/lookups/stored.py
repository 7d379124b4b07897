"""Verifying mail from files, for `--verify`. DNS trouble never raises.

Delivery may have changed a message, and keys and SPF records change too. So what was recorded in
it stands, and of what is checked now only the passes count. Each process has its own cache.
"""

import asyncio
import os

from spamfilterd.checks.client import stored_envelope
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.results import facts_of
from spamfilterd.checks.sender_checks import SenderChecks
from spamfilterd.checks.site import Site
from spamfilterd.checks.verification import Verification
from spamfilterd.lookups.inquiry import Inquiry
from spamfilterd.lookups.resolver import Resolver
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings


class StoredMailVerifier:
    def __init__(self, settings: Settings, site: Site) -> None:
        self._settings, self._site, self._checks = settings, site, SenderChecks(settings)
        self._checks.verify = True  # the flag outranks the setting
        self._by_process: dict[int, tuple[asyncio.Runner, Resolver]] = {}

    def facts(self, message: Message) -> Facts:
        # An event loop cannot be shared with a forked child.
        if os.getpid() not in self._by_process:
            self._by_process[os.getpid()] = (asyncio.Runner(), Resolver(self._settings))
        runner, resolver = self._by_process[os.getpid()]
        envelope = stored_envelope(message.headers, self._checks.relays)
        recorded = self._site.stored_results(message)
        verification = Verification(self._checks, message, envelope, recorded, is_intact=False)
        return runner.run(_facts(resolver, verification))

    def close(self) -> None:
        if own := self._by_process.pop(os.getpid(), None):
            own[0].close()


async def _facts(resolver: Resolver, verification: Verification) -> Facts:
    inquiry = Inquiry(resolver, verification.results)
    await inquiry.finish()
    return facts_of(inquiry.results)
