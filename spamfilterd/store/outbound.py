"""The keys that outbound mail has left, and the accounts that sent it.

These functions work inside the caller's transaction. One that writes needs `take_turn` first,
unless that transaction is from `Database.write`.
"""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from spamfilterd.store import schema
from spamfilterd.store.database import StoreState, read_state, update_state
from spamfilterd.store.ledger import batches
from spamfilterd.store.schema import accounts, correspondence

_SECRET_BYTES = 32
_ROWS_AT_ONCE = 10_000


class Key(NamedTuple):
    """A row of `correspondence`, but for its serial."""

    key: int
    writer: int
    made: int
    expires: int


class Account(NamedTuple):
    """A row of `accounts`."""

    name: str
    updated: float
    suspicion: float = 0.0
    strangers: float = 0.0
    usual_strangers: float = 0.0
    suspect_since: float | None = None
    reason: str = ""


class Suspect(NamedTuple):
    account: str
    since: float
    reason: str


def take_turn(connection: Connection) -> StoreState:
    """Wait for other writers and begin a new serial, without waking the learners."""
    update_state(connection, key_serial=schema.state.c.key_serial + 1)
    if (state := read_state(connection)).secret is not None:
        return state
    update_state(connection, secret=os.urandom(_SECRET_BYTES))
    return read_state(connection)


def expiries(connection: Connection, keys: Sequence[int]) -> dict[int, int]:
    """Of those keys that are stored."""
    query = select(correspondence.c.key, correspondence.c.expires)
    return {
        key: expires
        for batch in batches(keys)
        for key, expires in connection.execute(query.where(correspondence.c.key.in_(batch)))
    }


def put_keys(
    connection: Connection, keys: Sequence[Key], stored: dict[int, int], serial: int
) -> None:
    """Add new keys, and prolong the others. `stored` has the `expiries` of all of them."""
    if new := [{**one._asdict(), "serial": serial} for one in keys if one.key not in stored]:
        connection.execute(correspondence.insert(), new)
    if later := [
        {"found": one.key, "day": one.expires}
        for one in keys
        if stored.get(one.key, one.expires) < one.expires
    ]:
        renewal = correspondence.update().where(correspondence.c.key == bindparam("found"))
        connection.execute(renewal.values(expires=bindparam("day")), later)


def keys_since(connection: Connection, serial: int) -> Iterator[Sequence[int]]:
    """In batches, in no order."""
    query = select(correspondence.c.key)
    if serial:
        query = query.where(correspondence.c.serial > serial)
    found = connection.scalars(query, execution_options={"yield_per": _ROWS_AT_ONCE})
    return found.partitions(_ROWS_AT_ONCE)


def delete_writers_keys(connection: Connection, writer: int, since_day: int) -> None:
    theirs = (correspondence.c.writer == writer) & (correspondence.c.made >= since_day)
    _after_deleting(connection, connection.execute(correspondence.delete().where(theirs)).rowcount)


def expire(connection: Connection, today: int, most_keys: int, idle_since: float) -> None:
    """Delete keys past their day or past the limit, and accounts that have long sent nothing."""
    expired = correspondence.delete().where(correspondence.c.expires < today)
    deleted = connection.execute(expired).rowcount
    count = connection.execute(select(func.count()).select_from(correspondence)).scalar_one()
    if count > most_keys:
        soonest = select(correspondence.c.key).order_by(correspondence.c.expires)
        surplus = correspondence.c.key.in_(soonest.limit(count - most_keys).scalar_subquery())
        deleted += connection.execute(correspondence.delete().where(surplus)).rowcount
    _after_deleting(connection, deleted)
    is_idle = (accounts.c.updated < idle_since) & accounts.c.suspect_since.is_(None)
    connection.execute(accounts.delete().where(is_idle))


def _after_deleting(connection: Connection, keys: int) -> None:
    if keys:
        update_state(connection, key_epoch=schema.state.c.key_epoch + 1)


def find_accounts(connection: Connection, names: Sequence[str]) -> dict[str, Account]:
    rows = connection.execute(select(accounts).where(accounts.c.name.in_(names)))
    return {row.name: Account._make(row) for row in rows}


def put_accounts(connection: Connection, changed: Sequence[Account]) -> None:
    if changed:
        connection.execute(
            accounts.delete().where(accounts.c.name.in_([one.name for one in changed]))
        )
        connection.execute(accounts.insert(), [one._asdict() for one in changed])


def suspects(connection: Connection) -> list[Suspect]:
    query = select(accounts.c.name, accounts.c.suspect_since, accounts.c.reason)
    query = query.where(accounts.c.suspect_since > 0)
    return [Suspect._make(row) for row in connection.execute(query.order_by(accounts.c.name))]
