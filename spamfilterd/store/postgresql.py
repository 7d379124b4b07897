"""The store in PostgreSQL, shared by several hosts.

The password comes from a file or the environment and is in no name or error. A dead server or
network is noticed within about ten seconds, and so is a dead client, whose locks are then freed.
"""

import contextlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, create_engine, event, func, select, text

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import read_text
from spamfilterd.store.backend import LOCK_SECONDS, StoreError

PASSWORD_VARIABLE = "SPAMFILTERD_STORE_PASSWORD"
CHANNEL = "spamfilterd"
MAX_REWRITE_BYTES = 256 << 20  # rewriting a table holds up learning, so only small ones are

_CLIENT_OPTIONS = {
    "application_name": "spamfilterd",
    "client_encoding": "utf8",  # or a SQL_ASCII database would give bytes for text
    "connect_timeout": 4,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "target_session_attrs": "read-write",  # of several hosts, pass over the standbys
    "tcp_user_timeout": 10_000,
}
# Set after connecting, because PgBouncer refuses them in the `options` parameter.
_SERVER_SETTINGS = {
    "lock_timeout": f"{LOCK_SECONDS}s",
    "idle_in_transaction_session_timeout": "120s",
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "2",
    "tcp_keepalives_count": "3",
    "synchronous_commit": "on",
}
# What the admin gave in `options` stands.
_SET = """
    SELECT set_config(name, value, false)
    FROM unnest(%s::text[], %s::text[]) AS ours (name, value) JOIN pg_settings USING (name)
    WHERE source <> 'client'
"""
_ENCODINGS = ("UTF8", "SQL_ASCII")  # the second stores any bytes as they come
# VACUUM silently keeps deleted rows for any transaction or replica that is older than the deletion.
_MAY_STILL_BE_SEEN = text("""
    SELECT max(age(horizon)) >= age(CAST(:xid AS xid)) FROM (
        SELECT backend_xmin FROM pg_stat_activity
            WHERE datname = current_database() OR datname IS NULL
        UNION ALL SELECT xmin FROM pg_replication_slots
    ) AS readers (horizon)
""")
# A table's relfrozenxid passes the deleting transaction only once no row mentions it.
_IS_VACUUMED = text("""
    SELECT max(age(relfrozenxid)) < age(CAST(:xid AS xid)) FROM pg_class
    WHERE oid IN (CAST('messages' AS regclass), CAST('builds' AS regclass))
""")


def _parse(address: str) -> dict[str, Any]:
    """By libpq itself, so that its forms work, such as a URL with several hosts."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise SpamfilterError(
            "a PostgreSQL store needs psycopg: pip install 'spamfilterd[postgresql]'"
        ) from None
    try:
        is_url = address.startswith(("postgresql://", "postgres://"))
        options = conninfo_to_dict(address) if is_url else None
    except ProgrammingError:  # its text may repeat a password
        options = None
    if options is None or not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
        raise SpamfilterError(
            "store must look like postgresql://USER@HOST/DATABASE, with only libpq's own options"
        )
    if "password" in options:
        raise SpamfilterError(
            f"store must hold no password: use store_password_file or {PASSWORD_VARIABLE}"
        )
    return options


def _set_up_session(session: Any, _record: object) -> None:
    session.execute(_SET, [list(_SERVER_SETTINGS), list(_SERVER_SETTINGS.values())])
    session.commit()


class PostgreSQL:
    shared = True

    def __init__(self, address: str, password_file: Path | None) -> None:
        self.name, options = address, _CLIENT_OPTIONS | _parse(address)
        if password_file:
            options["password"] = read_text(password_file).strip("\r\n")
        elif password := os.environ.get(PASSWORD_VARIABLE):
            options["password"] = password
        self.engine = create_engine(
            "postgresql+psycopg://",
            connect_args=options,
            pool_size=3,
            max_overflow=3,
            pool_timeout=LOCK_SECONDS,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _set_up_session)
        self.snapshots: Engine = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self._immediate = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._listener: Connection | None = None

    def prepare(self) -> None:
        with self._immediate.connect() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        if encoding not in _ENCODINGS:
            raise StoreError(
                f"the store {self.name} is in {encoding}, which cannot hold all text: "
                "create the database with --encoding UTF8 --template template0"
            )

    def check_connection(self) -> None:
        with self._immediate.connect() as first, self._immediate.connect() as second:
            # A pooler in transaction mode lends both the session that was freed last.
            if len({one.scalar(select(func.pg_backend_pid())) for one in (first, second)}) == 1:
                raise StoreError(
                    f"the store {self.name} shares sessions between clients, which breaks our "
                    "locks: set pool_mode = session for this database in PgBouncer"
                )

    @contextlib.contextmanager
    def exclusive(self, job: str, wait: bool) -> Iterator[bool]:
        key = zlib.crc32(f"spamfilterd {job}".encode())
        with self._immediate.connect() as connection:
            try:
                if wait:
                    connection.exec_driver_sql("SET lock_timeout = 0")
                    connection.execute(select(func.pg_advisory_lock(key)))
                yield bool(connection.scalar(select(func.pg_try_advisory_lock(key))))
            finally:
                connection.invalidate()  # ending the session frees the lock

    def announce(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"NOTIFY {CHANNEL}")

    def await_change(self, seconds: float) -> bool:
        if self._listener is None:
            listener = self._immediate.connect()
            listener.exec_driver_sql(f"LISTEN {CHANNEL}")
            self._listener = listener
            return True  # a change may have come before we listened
        session = self._listener.connection.driver_connection
        assert session is not None
        try:
            for _ in session.notifies(timeout=seconds, stop_after=1):
                pass
        except BaseException:
            self._stop_listening()
            raise
        return True

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        session = connection.connection.driver_connection
        assert session is not None
        with session.cursor() as cursor, cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def erasure_mark(self, connection: Connection) -> int:
        return int(connection.execute(select(func.txid_current())).scalar_one())

    def scrub(self, mark: int) -> bool:
        deletion = {"xid": str(mark % 2**32)}
        with self.exclusive("erasure", wait=True), self._immediate.connect() as connection:
            if connection.scalar(_MAY_STILL_BE_SEEN, deletion):
                return False
            size = connection.scalar(select(func.pg_total_relation_size("messages"))) or 0
            mode = "FULL" if size <= MAX_REWRITE_BYTES else "FREEZE"
            connection.exec_driver_sql(f"VACUUM {mode} messages, builds")
            return bool(connection.scalar(_IS_VACUUMED, deletion))

    def close(self) -> None:
        self._stop_listening()
        self.engine.dispose()

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.invalidate()
            self._listener.close()
            self._listener = None
