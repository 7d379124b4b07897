"""The files that hold each user's own memory, in `personal/` under the state directory.

There is one for each login that has taught, and one for each other address that such a user's mail
came to. A look-up costs a `stat` for each name, however many users there are. Reading never raises:
a file that is missing or damaged holds nothing.
"""

import os
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

import msgspec

from spamfilterd.mail.threads import person
from spamfilterd.model.memory import Memory

CACHED_FILES = 128  # of at most 200 kB


class Personal(msgspec.Struct, frozen=True):
    """A login has a memory, and any other address has the logins whose mail comes to it."""

    memory: Memory | None = None
    logins: tuple[str, ...] = ()


class PersonalFiles:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "personal"
        self._prefix = f"{self.folder}/"

    def path(self, name: str) -> str:
        return self._prefix + blake2b(name.encode(errors="replace"), digest_size=16).hexdigest()

    def memories(self, recipient: str) -> list[Memory]:
        """Of the users who get this recipient's mail, as far as they have taught anything."""
        found = self._read(person(recipient))
        if "+" in recipient:  # which a login may have
            found = self._read(recipient.strip("<> ").lower()) or found
        if found is None:
            return []
        owners = [found, *map(self._read, found.logins)]
        return [owner.memory for owner in owners if owner and owner.memory]

    def _read(self, name: str) -> Personal | None:
        path = self.path(name)
        try:
            status = os.stat(path)
            return _decoded(path, status.st_ino, status.st_ctime_ns)
        except (OSError, msgspec.DecodeError):
            return None


@lru_cache(CACHED_FILES)
def _decoded(path: str, *_version: int) -> Personal:
    with open(path, "rb") as stream:
        return msgspec.msgpack.decode(stream.read(), type=Personal)
