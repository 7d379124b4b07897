"""The sender checks without a network: DNS is a dictionary."""

from spamfilterd.checks.answers import Answer, NoAnswer
from spamfilterd.checks.results import facts_of, field_value
from spamfilterd.checks.sender_checks import SenderChecks
from spamfilterd.checks.site import Site
from spamfilterd.checks.verification import Verification
from spamfilterd.mail.domains import is_within
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import Settings

CLIENT = "192.0.2.1"


class FixedDns:
    """`records` are as for PrivateDns. Names within the `dead` ones get no answer."""

    def __init__(self, records, dead=()):
        self.records, self.dead, self.asked = records, dead, []

    def ask(self, name, kind):
        self.asked.append(name)
        if any(is_within(name, zone) for zone in self.dead):
            raise NoAnswer
        found = self.records.get(name, {})
        texts = (found if isinstance(found, dict) else {"TXT": found}).get(kind, ())
        return Answer((texts,) if isinstance(texts, str) else tuple(texts))

    def expect(self, name, kind):
        pass


def verify(raw, dns, client=CLIENT, sender="ada@example.org", helo="mail.example.org", **settings):
    """The Facts. Each call also checks that a copy with our field on top gives the same."""
    settings = Settings(state_dir="/nonexistent", **settings)
    site, message = Site(settings), read_message(raw)
    envelope = Envelope(client, 40000, sender=sender, helo=helo)
    recorded = site.arriving_results(message)
    verification = Verification(SenderChecks(settings), message, envelope, recorded, is_intact=True)
    results = verification.results(FixedDns(dns) if isinstance(dns, dict) else dns)
    field = f"Authentication-Results: {field_value(site.own_name, results)}\n"
    assert field.isascii() and max(map(len, field.split("\n"))) < 998
    facts = facts_of(results)
    assert site.stored_facts(read_message(field.encode() + raw)) == facts
    return facts
