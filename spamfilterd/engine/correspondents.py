"""The evidence in what the site's users have sent: correspondents, replies and false bounces.

Nothing is raised. The work is a few look-ups for each of at most MAX_RECIPIENTS.
"""

from typing import NamedTuple

from spamfilterd.checks.authorship import has_one_author, vouches_for
from spamfilterd.checks.facts import Facts
from spamfilterd.mail import addresses, threads
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message
from spamfilterd.model.correspondence import KnownKeys
from spamfilterd.model.evidence import Evidence

CREDIT_POINTS = -8.0  # not more, since correspondents get their accounts stolen too
FALSE_BOUNCE_POINTS = 3.0  # not more, since some users also send by other ways
MAX_RECIPIENTS = 100
_UNGUESSABLE_CHARS = 12  # before the @ of a Message-ID

_CORRESPONDENT = Evidence("rule", "the recipient has written to it", CREDIT_POINTS, "CORRESPONDENT")
_REPLY = Evidence("rule", "it answers the recipient's own mail", CREDIT_POINTS, "TRUE_REPLY")
_FALSE_BOUNCE = Evidence(
    "rule", "a bounce of mail that we never sent", FALSE_BOUNCE_POINTS, "FALSE_BOUNCE", True
)


class Relation(NamedTuple):
    evidence: Evidence | None = None
    is_wanted: bool = False  # by one recipient at least


def relation(known: KnownKeys, message: Message, envelope: Envelope, facts: Facts) -> Relation:
    if not known:  # perhaps outbound mail does not pass through us
        return Relation()
    if threads.is_bounce(message, envelope):
        about = threads.bounced_ids(message)
        is_false = bool(about) and not any(known.has("sent", one) for one in about)
        return Relation(_FALSE_BOUNCE if is_false else None)
    author = threads.person(message.author.address)
    users = {threads.person(recipient) for recipient in envelope.recipients[:MAX_RECIPIENTS]}
    wrote = {user for user in users if known.has("wrote", user, author)}
    parents = [parent for parent in threads.answered_ids(message) if known.has("sent", parent)]
    if not (wrote or parents) or not has_one_author(message):
        return Relation()
    is_proven = vouches_for(facts, message.author.domain)
    if not is_proven and facts.dmarc == "fail":
        return Relation()
    # All recipients get the same copy, so one's correspondent earns nothing with the others.
    if is_proven and users and wrote == users and len(envelope.recipients) <= MAX_RECIPIENTS:
        return Relation(_CORRESPONDENT, is_wanted=True)
    # A Message-ID may have been seen in an archive, so the sender must be known or proven too.
    answered = {
        user
        for parent in parents
        for user in (users if is_proven and _is_unguessable(parent) else wrote)
        if known.has("thread", user, parent)
    }
    # Credit for a recipient who is not shown would give a Bcc away.
    if answered and (answered == users or answered & _shown_recipients(message)):
        return Relation(_REPLY, is_wanted=True)
    return Relation(None, is_wanted=bool(answered or (is_proven and wrote)))


def _is_unguessable(message_id: str) -> bool:
    return len(message_id.partition("@")[0]) >= _UNGUESSABLE_CHARS


def _shown_recipients(message: Message) -> set[str]:
    shown = addresses.parse_mailboxes(message.header(b"to") + b"," + message.header(b"cc"))
    return {threads.person(mailbox.address) for mailbox in shown}
