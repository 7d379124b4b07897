"""From the store's list entries to the file that workers read. Raises StoreError or OSError."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import msgspec

from spamfilterd.base.files import write_atomically
from spamfilterd.checks.lists import UNVERIFIED, AccessList, PackedList
from spamfilterd.checks.stored_lists import PackedLists, lists_path
from spamfilterd.store import lists
from spamfilterd.store.database import Database
from spamfilterd.store.lists import ListEntry
from spamfilterd.store.ownership import as_owner, locked_folder


def publish_lists(state_dir: Path, database: Database) -> None:
    """Safe from any thread or process. Without entries there is no file."""
    path = lists_path(state_dir)
    with locked_folder(state_dir, path.parent), database.read() as connection:
        packed: PackedLists = {}
        for owner, group in groupby(lists.entries(connection), lambda one: one.owner):
            own = list(group)
            packed[owner] = _packed(own, blocked=False), _packed(own, blocked=True)
        data = msgspec.msgpack.encode(packed)
        if not packed:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != data:
            with as_owner(state_dir):
                write_atomically(path, data, 0o640)


def _packed(entries: Iterable[ListEntry], blocked: bool) -> PackedList:
    chosen = (one for one in entries if one.blocked == blocked)
    lines = (f"{one.entry} {UNVERIFIED}" if one.unverified else one.entry for one in chosen)
    return AccessList("a stored list", lines, ()).packed()
