"""The queries on held mail. Each runs in the caller's transaction, and its errors pass through.

A copy is `held` or `rejected` until it is handed to the MTA, `unconfirmed` until the MTA has
answered, and then `released`. Only `move` changes that, so two processes cannot both release it.
"""

import secrets
from collections.abc import Collection, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from spamfilterd.store.schema import held_copies as copies
from spamfilterd.store.schema import held_messages as messages

HELD, REJECTED, UNCONFIRMED, RELEASED = STATES = ("held", "rejected", "unconfirmed", "released")

DetailsForm = TypeVar("DetailsForm")


class CopyRow(NamedTuple, Generic[DetailsForm]):
    """One recipient's copy. The store gives its details as JSON, which its callers decode."""

    id: str
    message: str
    recipient: str
    owner: str
    state: str
    time: float
    queue_id: str
    size: int
    details: DetailsForm


class Filter(NamedTuple):
    """The copies that match all that is given."""

    owner: str | None = None
    states: Collection[str] = STATES
    name: str | None = None  # a copy's id, its message's, or a queue id
    in_digest: bool | None = None


def add(
    connection: Connection,
    message: Mapping[str, Any],
    owners: Mapping[str, str],
    *,
    checksum: str,
    state: str,
    time: float,
    queue_id: str,
) -> None:
    """Store a message for each recipient in `owners`.

    A sender who missed the MTA's answer sends again, so this takes the place of an equal copy that
    still waits. The message's row is always new, and so no other host can be deleting it.
    """
    connection.execute(messages.insert(), dict(message))
    latest = {"message": message["id"], "time": time, "queue_id": queue_id}
    is_equal = (copies.c.checksum == checksum) & (copies.c.state == state)
    is_equal &= copies.c.recipient.in_(owners)
    earlier = set(connection.scalars(select(copies.c.message).where(is_equal)))
    renewal = copies.update().where(is_equal).values(latest).returning(copies.c.recipient)
    renewed = set(connection.scalars(renewal)) if earlier else set()
    shared = {**latest, "checksum": checksum, "state": state}
    if rows := [
        {**shared, "id": secrets.token_hex(6), "recipient": recipient, "owner": owner}
        for recipient, owner in owners.items()
        if recipient not in renewed
    ]:
        connection.execute(copies.insert(), rows)
    _delete_unused(connection, earlier)


def find(
    connection: Connection, wanted: Filter, limit: int | None = None, skip: int = 0
) -> list[CopyRow[bytes]]:
    """Newest first."""
    own = [copies.c[name] for name in CopyRow._fields[:-2]]
    query = (
        select(*own, messages.c.size, messages.c.details)
        .join_from(copies, messages, copies.c.message == messages.c.id)
        .where(*_conditions(wanted))
        .order_by(copies.c.time.desc(), copies.c.id)
        .limit(limit)
        .offset(skip)
    )
    return [CopyRow._make(row) for row in connection.execute(query)]


def counts(connection: Connection, wanted: Filter) -> dict[str, int]:
    """Of the copies in each state."""
    query = select(copies.c.state, func.count()).where(*_conditions(wanted)).group_by("state")
    return dict.fromkeys(STATES, 0) | {row[0]: row[1] for row in connection.execute(query)}


def content(connection: Connection, message: str) -> bytes | None:
    found: bytes | None = connection.scalar(select(messages.c.content).filter_by(id=message))
    return found


def stored_bytes(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(messages.c.size))) or 0)


def move(connection: Connection, copy_id: str, old: str, new: str) -> bool:
    """False if the copy is gone, or no longer in the state `old`."""
    change = copies.update().filter_by(id=copy_id, state=old).values(state=new)
    return connection.execute(change).rowcount == 1


def owners_due_a_digest(connection: Connection, until: float) -> list[str]:
    query = select(copies.c.owner).filter_by(state=HELD, in_digest=False).distinct()
    return list(connection.scalars(query.where(copies.c.time <= until)))


def claim_for_digest(connection: Connection, owner: str, until: float) -> list[str]:
    """The ids of the owner's held copies that no digest has told of. No other host gets them."""
    claim = copies.update().filter_by(owner=owner, state=HELD, in_digest=False)
    claim = claim.where(copies.c.time <= until).values(in_digest=True)
    return list(connection.scalars(claim.returning(copies.c.id)))


def keep_for_next_digest(connection: Connection, ids: Collection[str]) -> None:
    for copy_id in ids:
        connection.execute(copies.update().filter_by(id=copy_id).values(in_digest=False))


def delete(connection: Connection, copy_id: str) -> None:
    _delete_where(connection, copies.c.id == copy_id)


def expire(connection: Connection, before: float, most: int) -> int:
    """Delete up to `most` copies that are older, and return how many."""
    old = select(copies.c.id).where(copies.c.time < before).limit(most)
    return _delete_where(connection, copies.c.id.in_(old))


def delete_oldest_spare(connection: Connection, most: int) -> int:
    """Delete up to `most` copies that nobody waits for, and return how many."""
    spare = select(copies.c.id).where(copies.c.state.in_((REJECTED, RELEASED)))
    return _delete_where(connection, copies.c.id.in_(spare.order_by(copies.c.time).limit(most)))


def _delete_where(connection: Connection, condition: ColumnElement[bool]) -> int:
    deleted = connection.scalars(copies.delete().where(condition).returning(copies.c.message)).all()
    _delete_unused(connection, set(deleted))
    return len(deleted)


def _delete_unused(connection: Connection, ids: Collection[str]) -> None:
    if ids:
        is_used = exists().where(copies.c.message == messages.c.id)
        connection.execute(messages.delete().where(messages.c.id.in_(ids), ~is_used))


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = [copies.c.state.in_(wanted.states)]
    if wanted.owner is not None:
        found.append(copies.c.owner == wanted.owner)
    if wanted.in_digest is not None:
        found.append(copies.c.in_digest == wanted.in_digest)
    if (name := wanted.name) is not None:
        is_id = copies.c.id == name.lower()
        found.append(or_(is_id, copies.c.message == name.lower(), copies.c.queue_id == name))
    return found
