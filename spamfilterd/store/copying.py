"""Copying tables from one database to another, a few rows at a time."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, Table, event

from spamfilterd.store.sqlite import SQLite

ROWS_AT_ONCE = 100


def copy_tables(source: Connection, target: Connection, tables: list[Table]) -> None:
    for table in tables:
        rows = source.execute(table.select(), execution_options={"yield_per": ROWS_AT_ONCE})
        for batch in rows.mappings().partitions(ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in batch])


def write_snapshot(
    source: Connection, tables: MetaData, path: Path, left_empty: Sequence[Table] = ()
) -> None:
    """Write the tables to a private SQLite file, which appears whole or not at all."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    os.close(descriptor)
    backend = SQLite(Path(name))
    try:
        with backend.engine.begin() as target:
            tables.create_all(target)
            filled = [table for table in tables.sorted_tables if table not in left_empty]
            copy_tables(source, target, filled)
        backend.close()
        os.replace(name, path)
    finally:
        backend.close()
        Path(name).unlink(missing_ok=True)


def stored_tables(connection: Connection) -> MetaData:
    """The tables as the database has them, in types that SQLite knows too."""
    tables = MetaData()

    @event.listens_for(tables, "column_reflect")
    def generalise(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        column["type"] = column["type"].as_generic()
        column.update(default=None, autoincrement=False)  # these come in the source's dialect

    tables.reflect(connection)
    return tables
