"""From a message to what the ledger keeps of it, and back. Nothing is raised."""

import zlib

import msgspec

from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Signs, Site
from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.message import Message, read_message
from spamfilterd.mail.stripping import without_attachments
from spamfilterd.store.ledger import Entry, StoredMail

_COMPRESSION_LEVEL = 3


def refusal(message: Message) -> str:
    """Why a message cannot be learnt, or nothing."""
    if message.gtube:
        return "it is the GTUBE test message"
    if not message.subject and not message.text and not message.headers:
        return "it is empty"
    return ""


def make_entry(site: Site, message: Message, spam: bool) -> Entry:
    content = zlib.compress(without_attachments(message.raw), _COMPRESSION_LEVEL)
    facts = msgspec.json.encode(site.stored_facts(message)).decode()
    return Entry(fingerprint(message.raw), spam, message.date, content, facts)


def read_stored(site: Site, stored: StoredMail) -> tuple[Message, Signs]:
    """A stored message, with the signs of its sender as they were when it came."""
    message = read_message(stored.raw)
    if stored.facts is None:
        return message, site.signs(message, site.stored_facts(message))
    return message, site.signs(message, msgspec.json.decode(stored.facts, type=Facts))
