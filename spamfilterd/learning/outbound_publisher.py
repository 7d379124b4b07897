"""From the store to the files in which workers look up correspondents and suspect accounts.

New keys go into the small file, and are merged into the large one once there are MAX_NEWEST. Only
a deletion has the large one read from the store again. Safe from any thread or process. Raises
StoreError or OSError.
"""

from pathlib import Path

import msgspec
import numpy as np
from sqlalchemy import Connection

from spamfilterd.base.files import write_atomically
from spamfilterd.model.correspondence import Keys, Newest, OutboundFiles
from spamfilterd.store import outbound
from spamfilterd.store.database import Database, read_state
from spamfilterd.store.ownership import as_owner, locked_folder

MAX_NEWEST = 20_000


def publish_suspects(state_dir: Path, database: Database) -> int:
    """Returns their number. This never waits for `publish_keys`, which can be slow."""
    files = OutboundFiles(state_dir)
    with locked_folder(state_dir, files.suspects.parent), database.read() as connection:
        names = {suspect.account for suspect in outbound.suspects(connection)}
        if names != files.read_suspects():
            _write(state_dir, files.suspects, msgspec.msgpack.encode(names))
    return len(names)


def publish_keys(state_dir: Path, database: Database) -> None:
    files = OutboundFiles(state_dir)
    with locked_folder(state_dir, files.index.parent), database.read() as connection:
        state, old = read_state(connection), files.read_newest()
        secret, serial = state.secret or b"", state.key_serial
        is_usable = (old.secret, old.epoch) == (secret, state.key_epoch) and old.serial <= serial
        is_usable = is_usable and files.index_bytes() == old.index_bytes
        if is_usable and old.serial == serial:
            return
        if is_usable:
            newest = _merged(np.frombuffer(old.keys, np.int64), connection, old.serial)
            index = (
                np.concatenate([files.map_index(), newest]) if newest.size > MAX_NEWEST else None
            )
        else:
            newest = np.zeros(0, np.int64)
            index = _merged(newest, connection, 0)
        index_bytes = old.index_bytes
        if index is not None:
            index.sort()
            _write(state_dir, files.index, index.tobytes())
            newest, index_bytes = newest[:0], index.nbytes
        new = Newest(secret, state.key_epoch, serial, index_bytes, newest.tobytes())
        _write(state_dir, files.newest, msgspec.msgpack.encode(new))


def _merged(keys: Keys, connection: Connection, since: int) -> Keys:
    stored = (np.array(batch, np.int64) for batch in outbound.keys_since(connection, since))
    return np.sort(np.concatenate([keys, *stored]))


def _write(state_dir: Path, path: Path, data: bytes) -> None:
    with as_owner(state_dir):
        write_atomically(path, data, 0o640)
