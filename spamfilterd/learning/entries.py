"""From a message to what the ledger keeps of it, and back. Nothing is raised."""

import zlib

import msgspec

from spamfilterd.checks.authorship import vouches_for
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Signs, Site
from spamfilterd.learning.delivery import delivered_to
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.message import Message, read_message
from spamfilterd.mail.stripping import without_attachments
from spamfilterd.model.traits import traits_of
from spamfilterd.store.ledger import Entry, StoredMail

_COMPRESSION_LEVEL = 3


def make_entry(site: Site, message: Message, spam: bool) -> Entry:
    content = zlib.compress(without_attachments(message.raw), _COMPRESSION_LEVEL)
    facts = msgspec.json.encode(site.stored_facts(message)).decode()
    return Entry(fingerprint(message.raw), spam, message.date, content, facts)


def make_taught_entry(site: Site, message: Message, spam: bool, login: str) -> Entry:
    """For a label from `learn`, which will act as a correction."""
    traits = traits_of(message)
    return make_entry(site, message, spam)._replace(
        traits=msgspec.msgpack.encode(traits),
        recipients=" ".join(delivered_to(message, login)) if login else "",
        newsletter=_newsletter(message, site.stored_facts(message)) if traits.is_newsletter else "",
    )


def _newsletter(message: Message, facts: Facts) -> str:
    """Its domain. Spam offers to unsubscribe too, but that is seldom proven to be its author's."""
    domain = message.author.domain
    is_genuine = facts == Facts() or vouches_for(facts, domain)
    return registered_domain(domain) if is_genuine and domain.isprintable() else ""


def decoded_facts(stored: StoredMail) -> Facts | None:
    """None for mail that was stored without them."""
    return None if stored.facts is None else msgspec.json.decode(stored.facts, type=Facts)


def stored_facts(site: Site, stored: StoredMail, message: Message) -> Facts:
    facts = decoded_facts(stored)
    return site.stored_facts(message) if facts is None else facts


def read_stored(site: Site, stored: StoredMail) -> tuple[Message, Signs]:
    """A stored message, with the signs of its sender as they were when it came."""
    message = read_message(stored.raw)
    return message, site.signs(message, stored_facts(site, stored, message))
