"""The allow and block lists from the store, as the learner publishes them for the workers.

Each message costs one `stat`, so a change counts from the next message on. An owner's lists are
built when first needed. Nothing is raised: a file that is missing or damaged holds no entry.
"""

import os
from pathlib import Path

import msgspec

from spamfilterd.checks.lists import Lists, PackedList
from spamfilterd.settings.load import Settings

SITE = ""  # the owner of the entries that hold for everybody
# For each owner, the allow list and the block list.
PackedLists = dict[str, tuple[PackedList, PackedList]]


def lists_path(state_dir: Path) -> Path:
    return state_dir / "lists" / "entries"


class OwnersLists:
    """One version of the file."""

    def __init__(self, settings: Settings, packed: PackedLists) -> None:
        self._settings, self._packed = settings, packed
        self._built: dict[str, Lists] = {}

    def get(self, owner: str) -> Lists | None:
        if owner not in self._built and owner in self._packed:
            self._built[owner] = Lists(self._settings, self._packed[owner])
        return self._built.get(owner)


class StoredLists:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._path = settings, str(lists_path(settings.state_dir))
        self._loaded: tuple[object, OwnersLists] | None = None

    def current(self) -> OwnersLists | None:
        try:
            status, loaded = os.stat(self._path), self._loaded
            version = status.st_ino, status.st_ctime_ns
            if loaded is None or loaded[0] != version:
                packed = msgspec.msgpack.decode(Path(self._path).read_bytes(), type=PackedLists)
                self._loaded = loaded = version, OwnersLists(self._settings, packed)
        except (OSError, msgspec.DecodeError):
            return None
        return loaded[1]
