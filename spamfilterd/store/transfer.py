"""Backup, restore and move. Each copies one moment of a store, whole or not at all.

A backup is a SQLite file, whichever database it came from. The daemon may run meanwhile.
Raises SpamfilterError for a file that is no backup, or a target that is not empty.
"""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DatabaseError

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.store import erasure, history, schema
from spamfilterd.store.copying import copy_tables, write_snapshot
from spamfilterd.store.database import Database, read_state, update_state
from spamfilterd.store.ownership import as_owner
from spamfilterd.store.sqlite import SQLite


def back_up(database: Database, path: Path, with_history: bool = False) -> None:
    """The history is left out unless asked for, since a backup outlives `history_days`."""
    if not path.parent.is_dir() or (path.exists() and not _is_store(path)):
        raise SpamfilterError(f"{path} must be a new file in a folder that exists, or a backup")
    if path.exists() and not database.backend.shared and path.samefile(database.name):
        raise SpamfilterError(f"{path} is the store itself")
    with database.read() as source:
        left_empty = (*schema.NOT_BACKED_UP, *(() if with_history else history.TABLES))
        write_snapshot(source, schema.metadata, path, left_empty)


def restore(database: Database, path: Path, in_use: bool = False) -> bool:
    """Replace everything in the store with the backup at `path`. `in_use`: by a daemon.

    Returns whether the backup held history. If not, the store's own stays.
    """
    with tempfile.TemporaryDirectory(prefix="spamfilterd-") as folder:
        copy = Path(shutil.copyfile(path, Path(folder, "backup")))  # it may need migrating
        if not _is_store(copy):
            raise SpamfilterError(f"{path} is not a backup made by `spamfilter ledger backup`")
        with Database(SQLite(copy), copies_folder=None) as backup, backup.read() as source:
            _set_aside_if_damaged(database, in_use)
            with database.write(even_if_moved=True) as target:
                _replace(source, target)
                erasure.note_deletion(database, target, None)
            return _has_history(source)


def move(source: Database, target: Database) -> None:
    """Copy a store into an unused one. From then on the source takes no label."""
    with source.write() as origin, target.write() as destination:
        state = read_state(destination)
        if state.last_label or state.last_model:
            raise SpamfilterError(f"{target.name} is in use already: nothing was moved")
        _replace(origin, destination)
        copy_tables(origin, destination, list(schema.NOT_BACKED_UP))
        update_state(origin, moved_to=target.name)


def _replace(source: Connection, target: Connection) -> None:
    old = read_state(target)
    # The row that writers queue on must stay, or those in the queue would find none.
    kept = (schema.state, schema.hosts, *(() if _has_history(source) else history.TABLES))
    kept += schema.NOT_BACKED_UP
    contents = [table for table in schema.metadata.sorted_tables if table not in kept]
    for table in contents:
        target.execute(table.delete())
    copy_tables(source, target, contents)
    new = read_state(source)
    own = {
        "revision": old.revision,
        "epoch": old.epoch + 1,
        "replacements": old.replacements + 1,
        "key_epoch": max(old.key_epoch, new.key_epoch) + 1,
        "moved_to": None,
        "unerased": None,
        # Any of the new labels may be in this store's copy from before an upgrade.
        "copied_through": None if old.copied_through is None else new.last_label,
    }
    update_state(target, **{**new._asdict(), **own})


def _has_history(connection: Connection) -> bool:
    return history.next_id(connection, 0) is not None


def _is_store(path: Path) -> bool:
    backend = SQLite(path)
    try:
        return inspect(backend.engine).has_table("state")
    except DatabaseError:
        return False
    finally:
        backend.close()


def _set_aside_if_damaged(database: Database, in_use: bool) -> None:
    if not isinstance(backend := database.backend, SQLite) or not backend.damaged():
        return
    if in_use:  # the daemon would go on writing to the old file
        raise SpamfilterError(f"{backend.name} is damaged: stop spamfilterd, then restore again")
    database.disconnect()
    new_name = backend.path.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.sqlite")
    with as_owner(backend.path.parent):
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.rename(f"{backend.path}{suffix}", f"{new_name}{suffix}")
                os.utime(f"{new_name}{suffix}")  # it expires by its age
        backend.path.touch(0o600)
