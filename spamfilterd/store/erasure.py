"""Getting deleted mail out of the database's files, and out of the copies beside it.

A deletion leaves a mark in the store until the files are clean, so the work outlasts a crash and a
reader that is in the way, and any host can finish it. Raises StoreError or OSError.
"""

import time
from pathlib import Path

from sqlalchemy import Connection

from spamfilterd.store import schema
from spamfilterd.store.database import Database, read_state, update_state

PUT_OFF = "The store is in use: the daemon takes the text out of its files as soon as it can."
COPY_DAYS = 14  # for which a copy from before an upgrade, or of a damaged file, is kept
PACKAGE_COPY = "before-upgrade.sqlite"  # the backup that the Debian package's preinst makes


def note_deletion(database: Database, connection: Connection, first_label: int | None) -> None:
    """Call in the transaction that deletes. `first_label` is the oldest that was taken back."""
    update_state(connection, unerased=database.backend.erasure_mark(connection))
    copied_through = read_state(connection).copied_through
    if first_label is not None and first_label <= (copied_through or 0):
        update_state(connection, copied_through=None)
    # The store does not know which labels the package's copy holds, so any of these may be in it.
    if first_label is not None and database.copies_folder is not None:
        (database.copies_folder / PACKAGE_COPY).unlink(missing_ok=True)


def finish(database: Database) -> bool:
    """Clean the files if that is due. False if a reader is in the way, for now."""
    with database.read() as connection:
        state = read_state(connection)
    expire_copies(database, state.copied_through is not None)
    if state.unerased is None:
        return True
    if not database.scrub(state.unerased):
        return False
    with database.write_quietly() as connection:
        unchanged = schema.state.update().filter_by(unerased=state.unerased)
        connection.execute(unchanged.values(unerased=None))
    return True


def expire_copies(database: Database, still_allowed: bool) -> None:
    """Delete this host's old copies. One that holds forgotten mail is no longer allowed."""
    if database.copies_folder is None:
        return
    for path in database.copies_folder.glob("before-upgrade-*.sqlite"):
        if not still_allowed or _is_old(path):
            path.unlink(missing_ok=True)
    for pattern in ("damaged-*.sqlite*", PACKAGE_COPY):
        for path in filter(_is_old, database.copies_folder.glob(pattern)):
            path.unlink(missing_ok=True)


def _is_old(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime > COPY_DAYS * 86400
