"""Copying the store as a whole, and its list of hosts. Raises SpamfilterError."""

from pathlib import Path

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings
from spamfilterd.store import hosts, transfer
from spamfilterd.store.database import Database, store_exists


def back_up(store: OpenStore, path: Path, with_history: bool = False) -> None:
    transfer.back_up(store.database, path, with_history)


def restore(store: OpenStore, path: Path) -> bool:
    """Returns whether the backup held history."""
    had_history = transfer.restore(store.database, path, store.daemon_runs())
    store.settle()
    return had_history


def move_to_postgresql(settings: Settings, url: str | None) -> tuple[str, str]:
    """Copy this host's SQLite store to `url`, or to the `store` setting. Returns both names."""
    local = msgspec.structs.replace(settings, store=None)
    shared = msgspec.structs.replace(settings, store=url or settings.store)
    if not shared.store:
        raise SpamfilterError("give the URL of the PostgreSQL database, or set `store`")
    if not store_exists(local):
        raise SpamfilterError(f"there is no SQLite store in {settings.state_dir}")
    with Database.open(local) as source, Database.open(shared) as target:
        transfer.move(source, target)
    return source.name, target.name


def retire_host(store: OpenStore, name: str) -> None:
    with store.database.write_quietly() as connection:
        if not hosts.retire(connection, name):
            raise SpamfilterError(f"no host is called {name}: see `spamfilter status`")
