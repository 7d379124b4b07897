"""The stored allow and block entries. Each query runs in the caller's transaction."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from spamfilterd.store.schema import list_entries


class ListEntry(NamedTuple):
    owner: str  # empty for the whole site
    entry: str
    blocked: bool
    unverified: bool
    made: float
    made_by: str


def entries(connection: Connection, owner: str | None = None) -> list[ListEntry]:
    query = select(list_entries).order_by(list_entries.c.owner, list_entries.c.entry)
    if owner is not None:
        query = query.filter_by(owner=owner)
    return [ListEntry._make(row) for row in connection.execute(query)]


def put(connection: Connection, entry: ListEntry) -> None:
    """An entry is on one list or on the other, so this replaces any that is like it."""
    remove(connection, entry.owner, entry.entry)
    connection.execute(list_entries.insert(), entry._asdict())


def remove(connection: Connection, owner: str, entry: str) -> bool:
    removal = list_entries.delete().filter_by(owner=owner, entry=entry)
    return connection.execute(removal).rowcount > 0
