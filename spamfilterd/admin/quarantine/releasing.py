"""Delivering a held copy to its recipient, at most once. Raises SpamfilterError.

SMTP cannot say whether a message arrived if either side dies between its closing dot and the
answer. So the copy is durably marked `unconfirmed` just before that dot, and is never sent again
unless an admin says so. Up to there, any failure leaves it as it was.
"""

from email.utils import formatdate

from spamfilterd.admin import labels, lists
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor
from spamfilterd.admin.quarantine import copies
from spamfilterd.admin.quarantine.copies import HeldCopy
from spamfilterd.admin.quarantine.route import (
    PASS_SECONDS,
    Refused,
    Submission,
    Unconfirmed,
    route_for,
)
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.authorship import vouches_for
from spamfilterd.mail.addresses import domain_of
from spamfilterd.store import journal, quarantine, tokens
from spamfilterd.store.quarantine import RELEASED, UNCONFIRMED


def obstacle(actor: Actor, copy: HeldCopy, again: bool = False) -> str:
    """Why this actor cannot release it, or "" if they can."""
    if copy.details.needs_admin and not actor.is_admin:
        return "only an admin can release this message"
    if copy.state == RELEASED and not (again and actor.is_admin):
        return f"{copy.id} has been released already"
    if copy.state == UNCONFIRMED and not (again and actor.is_admin):
        return (
            f"{copy.id} was handed to the MTA, which has not confirmed it: "
            "if it did not arrive, an admin can release it again"
        )
    return ""


def release(store: OpenStore, actor: Actor, copy: HeldCopy, again: bool = False) -> None:
    if problem := obstacle(actor, copy, again):
        raise SpamfilterError(problem)
    database, envelope = store.database, copy.details.envelope
    mark = f"X-Spam-Released: {copy.id}; {formatdate(localtime=True)}\r\n".encode()
    content = mark + copies.content(store, copy)
    with Submission(route_for(store.settings, copy.details.mta)) as submission:
        # On the public route, the checks on the original client might now turn it away.
        if store.settings.release_smtp:
            submission.pose_as(envelope)
        submission.begin(envelope.sender, copy.recipient)
        with database.write_quietly() as connection:
            token = tokens.issue(connection, "pass", copy.recipient, PASS_SECONDS)
        submission.send(token, content)
        with database.write_quietly() as connection:
            if not quarantine.move(connection, copy.id, copy.state, UNCONFIRMED):
                raise SpamfilterError(f"{copy.id} has just been released or deleted")
        try:
            submission.finish()
        except Refused:
            with database.write_quietly() as connection:
                quarantine.move(connection, copy.id, UNCONFIRMED, copy.state)
            raise
        except Unconfirmed as error:
            raise Unconfirmed(f"{error}; look for {copy.id} in the recipient's inbox") from None
        with database.write_quietly() as connection:
            quarantine.move(connection, copy.id, UNCONFIRMED, RELEASED)
            journal.add(connection, actor.name, f"released {copy.id} to {copy.recipient}")


def teach(store: OpenStore, actor: Actor, copy: HeldCopy, spam: bool) -> str:
    """Label it in the actor's name, and say what came of that."""
    return labels.teach_one(store, actor, copies.content(store, copy), spam)


def allow_sender(store: OpenStore, actor: Actor, copy: HeldCopy) -> str:
    """Put the author on the recipient's allow list, and say what that will do."""
    author = copy.details.author
    if "@" not in author:
        raise SpamfilterError("the message has no sender's address to allow")
    lists.add(store, actor, author, blocked=False, owner=copy.owner)
    if vouches_for(copy.details.facts, domain_of(author)):
        return f"Mail from {author} is now allowed for {copy.owner}."
    return (
        f"Mail from {author} is now allowed for {copy.owner} when its sender is verified. "
        "This message's was not, so others like it may still be held."
    )
