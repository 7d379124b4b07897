"""What a site's settings say about senders: whom it believes, and who it is itself.

Building raises SpamfilterError for a mistake in the settings. Nothing else raises or does I/O.
"""

import os
from collections.abc import Sequence

from spamfilterd.checks.facts import Facts
from spamfilterd.checks.recorded import arriving_results, recorded_results
from spamfilterd.checks.results import Result, facts_of
from spamfilterd.checks.sender.signs import SignFinder, Signs
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings

__all__ = ["SITE_KEYS", "Signs", "Site"]

# The settings that change a stored message's facts or signs, and so what is learnt from it.
SITE_KEYS = (
    "trusted_verifiers",
    "verifier_name",
    "observe_only",
    "local_domains",
    "protected_names",
    "standing_file",
)


class Site:
    def __init__(self, settings: Settings) -> None:
        self.trusted_verifiers = {name.strip().lower() for name in settings.trusted_verifiers}
        # Not the bare host name, which OpenDKIM and OpenDMARC write their results under.
        host = os.uname().nodename.encode("ascii", "ignore").decode()
        self.own_name = (settings.verifier_name or f"spamfilterd.{host}").lower()
        # A daemon that only observes removes no forged field, so our name proves nothing then.
        own = set() if settings.observe_only else {self.own_name}
        self._believed_in_files = self.trusted_verifiers | own
        self._sign_finder = SignFinder(settings)

    def stored_facts(self, message: Message) -> Facts:
        """For mail that was delivered earlier: what we or a trusted verifier wrote in it."""
        return facts_of(self.stored_results(message))

    def stored_results(self, message: Message) -> list[Result]:
        return recorded_results(message.headers, self._believed_in_files, self.own_name)

    def arriving_facts(self, message: Message) -> Facts:
        """For mail on its way in, where a field under our own name can only be forged."""
        return facts_of(self.arriving_results(message))

    def arriving_results(self, message: Message) -> list[Result]:
        return arriving_results(message.headers, self.trusted_verifiers - {self.own_name})

    def signs(self, message: Message, facts: Facts, recipients: Sequence[str] = ()) -> Signs:
        """The names of the sender's features."""
        return self._sign_finder.signs(message, facts, recipients)
