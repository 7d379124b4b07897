"""The store as one SQLite file. Commits are synced to disk, and deleted content is overwritten."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, QueuePool, Table, create_engine, event

from spamfilterd.store.backend import LOCK_SECONDS
from spamfilterd.store.ownership import as_owner

SCRUB_SECONDS = 2  # to wait for readers; the learner tries again later


class SQLite:
    shared = False

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self.engine = self.snapshots = create_engine(
            URL.create("sqlite"),
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=2,
            max_overflow=-1,
            hide_parameters=True,
        )
        # The sqlite3 module would begin no transaction for reads or for DDL.
        event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.absolute().as_uri()}?mode=rw",  # never create a file by accident
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4194304"
        )
        return connection

    def check_connection(self) -> None:
        """There is only the one way to a file."""

    def prepare(self) -> None:
        with contextlib.closing(self._connect()) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # readers never hold up a label

    @contextlib.contextmanager
    def exclusive(self, job: str, wait: bool) -> Iterator[bool]:
        with as_owner(self.path.parent):
            lock = os.open(self.path.with_name(f"{job}.lock"), os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            yield held
        finally:
            os.close(lock)

    def announce(self, connection: Connection) -> None:
        """There is no other host, and commands tell the daemon through its socket."""

    def await_change(self, seconds: float) -> bool:
        return False

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        places = ", ".join("?" * len(table.columns))
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({places})", list(rows))

    def erasure_mark(self, connection: Connection) -> int:
        return int(connection.exec_driver_sql("SELECT revision FROM state").scalar_one())

    def scrub(self, mark: int) -> bool:
        with contextlib.closing(self._connect()) as connection:
            connection.execute(f"PRAGMA busy_timeout = {SCRUB_SECONDS * 1000}")
            busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def damaged(self) -> bool:
        try:
            with contextlib.closing(self._connect()) as connection:
                return bool(connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

    def close(self) -> None:
        self.engine.dispose()
