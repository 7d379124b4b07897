"""What differs between the two databases: connecting, locking, waking, loading, erasing."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Engine, Table

from spamfilterd.base.errors import SpamfilterError

LOCK_SECONDS = 20  # a writer waits this long for another


class StoreError(SpamfilterError):
    """The store cannot be used now. Nothing of the failed operation was kept."""


class Backend(Protocol):
    name: str  # for people; holds no password
    shared: bool  # whether other hosts may use it
    engine: Engine
    snapshots: Engine  # each transaction sees one moment

    def check_connection(self) -> None:
        """Raise StoreError if we reach the database in a way that is not safe."""

    def prepare(self) -> None:
        """Make lasting settings, before the tables are created."""

    def exclusive(self, job: str, wait: bool) -> AbstractContextManager[bool]:
        """Whether we hold the lock for `job`. It is released if we die."""

    def announce(self, connection: Connection) -> None:
        """Wake the other hosts when this transaction commits."""

    def await_change(self, seconds: float) -> bool:
        """Wait up to `seconds` for word of a change. False, at once, if no word can come."""

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        """Add whole rows, as tuples, in the database's fastest way."""

    def erasure_mark(self, connection: Connection) -> int:
        """A number by which `scrub` knows this transaction."""

    def scrub(self, mark: int) -> bool:
        """Take what was deleted up to `mark` out of the files. False if a reader is in the way."""

    def close(self) -> None: ...
