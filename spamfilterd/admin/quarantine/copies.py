"""Seeing and deleting held mail. A user finds only their own. Raises SpamfilterError."""

from collections.abc import Collection

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor, NotFound
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.held_mail import Details
from spamfilterd.mail.threads import person
from spamfilterd.store import journal, quarantine
from spamfilterd.store.quarantine import STATES, CopyRow, Filter

MAX_CHOICES_SHOWN = 10

HeldCopy = CopyRow[Details]


def decoded(row: CopyRow[bytes]) -> HeldCopy:
    return CopyRow(*row[:-1], msgspec.json.decode(row.details, type=Details))


def listed(
    store: OpenStore,
    actor: Actor,
    states: Collection[str] = STATES,
    recipient: str = "",
    limit: int | None = None,
    skip: int = 0,
) -> list[HeldCopy]:
    """Newest first."""
    with store.database.read() as connection:
        rows = quarantine.find(connection, Filter(_owner(actor, recipient), states), limit, skip)
    return list(map(decoded, rows))


def counts(store: OpenStore, actor: Actor, recipient: str = "") -> dict[str, int]:
    with store.database.read() as connection:
        return quarantine.counts(connection, Filter(_owner(actor, recipient)))


def named(store: OpenStore, actor: Actor, name: str) -> list[HeldCopy]:
    """The copies with this id, history id or queue id."""
    if not (name := name.strip()) or not name.isprintable():
        return []
    with store.database.read() as connection:
        return list(map(decoded, quarantine.find(connection, Filter(actor.user, name=name))))


def one(store: OpenStore, actor: Actor, name: str) -> HeldCopy:
    found = named(store, actor, name)
    if not found:
        raise NotFound(f"no held message has the id {name}: it may have expired or been deleted")
    if len(found) > 1:
        choices = ", ".join(f"{copy.id} ({copy.recipient})" for copy in found[:MAX_CHOICES_SHOWN])
        raise SpamfilterError(f"{name} has {len(found)} copies, so give one's own id: {choices}")
    return found[0]


def content(store: OpenStore, copy: HeldCopy) -> bytes:
    with store.database.read() as connection:
        raw = quarantine.content(connection, copy.message)
    if raw is None:
        raise NotFound(f"{copy.id} has just been deleted or replaced")
    return raw


def delete(store: OpenStore, actor: Actor, copy: HeldCopy) -> None:
    with store.database.write_quietly() as connection:
        quarantine.delete(connection, copy.id)
        journal.add(connection, actor.name, f"deleted held message {copy.id} for {copy.recipient}")


def _owner(actor: Actor, recipient: str) -> str | None:
    if actor.user is None and not recipient.isprintable():
        raise SpamfilterError(f"{recipient!r} is not an address")
    return actor.user or person(recipient.strip()) or None
