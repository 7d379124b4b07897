"""Opening the store, and its transactions.

Writers take turns on the one row of `state`, on every host, so labels commit in the order of their
numbers and a reader that has seen one has seen all before it. Any failure of the database raises
StoreError. A store from an earlier release is backed up and migrated; a later one is refused.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Row, inspect, select, text
from sqlalchemy.exc import SQLAlchemyError

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings
from spamfilterd.store import migrations, schema
from spamfilterd.store.backend import LOCK_SECONDS, Backend, StoreError
from spamfilterd.store.copying import stored_tables, write_snapshot
from spamfilterd.store.ownership import as_owner, make_folder, make_state_dir
from spamfilterd.store.sqlite import SQLite

StoreState = Row[Any]  # the row of `state`

_STATE = select(schema.state)
_TAKE_TURN = schema.state.update().values(revision=schema.state.c.revision + 1)


def sqlite_path(state_dir: Path) -> Path:
    return state_dir / "store" / "ledger.sqlite"


def store_exists(settings: Settings) -> bool:
    """Whether there is a store to open. One that we may not look at is taken to exist."""
    try:
        return bool(settings.store or sqlite_path(settings.state_dir).stat())
    except PermissionError:
        return True
    except OSError:
        return False


class Database:
    """Connects, creates and migrates on first use, so it can be made while the store is down."""

    def __init__(self, backend: Backend, copies_folder: Path | None) -> None:
        self.backend, self.name = backend, backend.name
        self.copies_folder = copies_folder  # for the copy from before an upgrade
        self._ready = False
        self._writing = threading.Lock()  # fairer and quicker than SQLite's polling

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """The store that the settings name. Raises SpamfilterError if this user may not use it."""
        path = sqlite_path(settings.state_dir)
        try:
            make_state_dir(settings.state_dir)
            with as_owner(settings.state_dir):
                make_folder(path.parent, 0o700)
                os.close(os.open(path.parent, os.O_RDONLY))
                # Closing a descriptor of an open database would drop this process's locks on it.
                if not settings.store and not path.exists():
                    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        except PermissionError:
            raise SpamfilterError(
                f"no permission to use the store in {settings.state_dir}: "
                "run this as root or as the daemon's user"
            ) from None
        if not settings.store:
            return cls(SQLite(path), path.parent)
        from spamfilterd.store.postgresql import PostgreSQL

        return cls(PostgreSQL(settings.store, settings.store_password_file), path.parent)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Drop idle connections. The next use starts afresh."""
        self.backend.close()
        self._ready = False

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the store."""
        with self._guarded(), self.backend.snapshots.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def write(self, even_if_moved: bool = False) -> Iterator[Connection]:
        """A transaction that changes the store. It is durable once the block has ended."""
        if not self._writing.acquire(timeout=LOCK_SECONDS):
            raise StoreError(f"the store {self.name} is busy")
        try:
            with self.write_quietly() as connection:
                connection.execute(_TAKE_TURN)
                if (successor := read_state(connection).moved_to) and not even_if_moved:
                    raise StoreError(
                        f'the store has moved: set store = "{successor}" and reload the daemon'
                    )
                yield connection
                self.backend.announce(connection)
        finally:
            self._writing.release()

    @contextlib.contextmanager
    def write_quietly(self) -> Iterator[Connection]:
        """A transaction for what other hosts need not act on."""
        with self._guarded(), self.backend.engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def trainer(self, wait: bool) -> Iterator[bool]:
        """Whether we are now the store's only trainer."""
        with self._guarded(), self.backend.exclusive("trainer", wait) as held:
            yield held

    def await_change(self, seconds: float) -> bool:
        with self._guarded():
            return self.backend.await_change(seconds)

    def scrub(self, mark: int) -> bool:
        with self._guarded():
            return self.backend.scrub(mark)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            if not self._ready:
                self._set_up()
                self._ready = True
            yield
        except (SQLAlchemyError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(f"cannot use the store {self.name}: {cause}") from error

    def _set_up(self) -> None:
        self.backend.check_connection()
        if self._version() == schema.VERSION:
            return
        with self.backend.exclusive("schema", wait=True):
            version = self._version()
            if version is None:
                self._create()
            elif version < schema.VERSION:
                self._migrate(version)

    def _version(self) -> int | None:
        with self.backend.engine.begin() as connection:
            if not inspect(connection).has_table("state"):
                return None
            return _known(connection.scalar(text("SELECT version FROM state")))

    def _create(self) -> None:
        self.backend.prepare()
        with self.backend.engine.begin() as connection:
            schema.metadata.create_all(connection, checkfirst=False)
            connection.execute(schema.state.insert().values(version=schema.VERSION))
            starter = {"number": schema.STARTER, "created": time.time(), "origin": "starter"}
            connection.execute(schema.models.insert().values(starter))

    def _migrate(self, version: int) -> None:
        with self.backend.engine.begin() as connection:
            connection.execute(text("UPDATE state SET revision = revision + 1"))
            if self.copies_folder is not None:
                backup = self.copies_folder / f"before-upgrade-from-{version}.sqlite"
                write_snapshot(connection, stored_tables(connection), backup)
                owner = self.copies_folder.stat()
                if os.geteuid() == 0:
                    os.chown(backup, owner.st_uid, owner.st_gid, follow_symlinks=False)
            for step in range(version, schema.VERSION):
                migrations.STEPS[step](connection)
            copied_through = schema.state.c.last_label
            update_state(connection, version=schema.VERSION, copied_through=copied_through)


def read_state(connection: Connection) -> StoreState:
    state = connection.execute(_STATE).one()
    _known(state.version)  # another host may have migrated it
    return state


def update_state(connection: Connection, **values: Any) -> None:
    connection.execute(schema.state.update().values(values))


def _known(version: int) -> int:
    if version > schema.VERSION:
        raise StoreError(
            f"the store has schema version {version} and this release knows {schema.VERSION}: "
            "upgrade spamfilterd"
        )
    return version
