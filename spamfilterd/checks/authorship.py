"""Whether a message is provably from the address that it shows. Never raises."""

from spamfilterd.checks.facts import Facts
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message


def is_author_proven(message: Message, facts: Facts) -> bool:
    return has_one_author(message) and vouches_for(facts, message.author.domain)


def has_one_author(message: Message) -> bool:
    """Whether every mail client would show the From address that we read."""
    from_fields = sum(name == b"from" for name, _ in message.headers)
    return message.author.is_well_formed and from_fields == 1 and "headers" not in message.limits


def vouches_for(facts: Facts, host: str) -> bool:
    """Whether DKIM, SPF or DMARC passed for a name with the same owner as `host`."""
    owner = registered_domain(host)
    return any(registered_domain(passed) == owner for passed in facts.authenticated_domains())
