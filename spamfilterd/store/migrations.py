"""The steps from each released schema to the next. All run in the caller's one transaction.

A step holds a few messages in memory at a time. The database's errors pass through.
"""

import zlib
from collections.abc import Callable

from sqlalchemy import Connection, bindparam, inspect, select, text
from sqlalchemy.schema import CreateColumn

from spamfilterd.mail.identity import fingerprint
from spamfilterd.store import schema
from spamfilterd.store.schema import labels, messages

_ROWS_AT_ONCE = 100


def _from_1(connection: Connection) -> None:
    _add_what_is_missing(connection)
    _renew_fingerprints(connection)


STEPS: dict[int, Callable[[Connection], None]] = {1: _from_1}


def _add_what_is_missing(connection: Connection) -> None:
    """Create the tables, columns and indexes that the schema has and the database lacks."""
    schema.metadata.create_all(connection)
    for table in schema.metadata.sorted_tables:
        present = {column["name"] for column in inspect(connection).get_columns(table.name)}
        for column in table.columns:
            if column.name not in present:
                definition = CreateColumn(column).compile(dialect=connection.dialect)
                connection.execute(text(f"ALTER TABLE {table.name} ADD COLUMN {definition}"))
        for index in table.indexes:
            index.create(connection, checkfirst=True)


def _renew_fingerprints(connection: Connection) -> None:
    """Schema 1 hashed the text as it was read then. Copies that now agree become one message."""
    stored = select(messages.c.fingerprint, messages.c.content)
    with connection.execute(stored, execution_options={"yield_per": _ROWS_AT_ONCE}) as rows:
        renewed = {old: fingerprint(zlib.decompress(content)) for old, content in rows}
    changes = [{"old": old, "new": new} for old, new in renewed.items()]
    kept = set({new: old for old, new in renewed.items()}.values())
    if copies := [{"old": old} for old in renewed if old not in kept]:
        doomed = messages.c.fingerprint == bindparam("old")
        connection.execute(messages.delete().where(doomed), copies)
    for table in (messages, labels) if changes else ():
        renaming = table.update().where(table.c.fingerprint == bindparam("old"))
        connection.execute(renaming.values(fingerprint=bindparam("new")), changes)
