"""Which checks of the sender the settings ask for. Raises SpamfilterError for a mistake in them."""

from spamfilterd.checks.blocklists import read_blocklists
from spamfilterd.checks.networks import Networks
from spamfilterd.settings.load import Settings


class SenderChecks:
    def __init__(self, settings: Settings) -> None:
        self.verify = settings.verify
        self.blocklists = read_blocklists(settings.dns_blocklists)
        self.asks_dns = self.verify or bool(self.blocklists)
        self.relays = Networks(settings.trusted_relays, "trusted_relays")
