"""What the site's outbound mail has shown, as files in `outbound/` and `accounts/`.

Whom each user wrote to, and under which Message-IDs, is kept only as keyed 64-bit hashes. Most are
in a large sorted file that all processes map, and the newest are in a small one. A look-up is two
binary searches. Reading never raises: files that are missing or damaged hold nothing.
"""

import mmap
import time
from hashlib import blake2b
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamfilterd.model.published import stamp

CHECK_SECONDS = 0.1

Keys = NDArray[np.int64]
# wrote: a user and an address. thread: a user and a Message-ID. sent: a Message-ID.
Kind = Literal["wrote", "thread", "sent", "account"]


def key_of(secret: bytes, kind: Kind, *names: str) -> int:
    text = "\0".join((kind, *names)).encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=8, key=secret).digest(), signed=True)


class Newest(msgspec.Struct, frozen=True):
    """The small file. A serial counts the batches in which the store took the keys."""

    secret: bytes = b""
    epoch: int = -1
    serial: int = 0
    index_bytes: int = 0  # the size of the large file that goes with it
    keys: bytes = b""  # sorted


class OutboundFiles:
    def __init__(self, state_dir: Path) -> None:
        self.index, self.newest = state_dir / "outbound/index", state_dir / "outbound/newest"
        self.suspects = state_dir / "accounts/suspects"

    def index_bytes(self) -> int | None:
        found = stamp(self.index)
        return found[1] if found else None

    def read_newest(self) -> Newest:
        try:
            return msgspec.msgpack.decode(self.newest.read_bytes(), type=Newest)
        except (OSError, msgspec.DecodeError):
            return Newest()

    def map_index(self) -> Keys:
        try:
            with self.index.open("rb") as stream:
                return np.frombuffer(mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ), np.int64)
        except (OSError, ValueError):  # an empty file cannot be mapped
            return np.zeros(0, np.int64)

    def read_suspects(self) -> frozenset[str]:
        try:
            return msgspec.msgpack.decode(self.suspects.read_bytes(), type=frozenset[str])
        except (OSError, msgspec.DecodeError):
            return frozenset()


class KnownKeys:
    """The keys as they were at one moment."""

    def __init__(self, newest: Newest, index: Keys) -> None:
        self._secret, self.index = newest.secret, index
        self._sorted = [keys for keys in (index, np.frombuffer(newest.keys, np.int64)) if keys.size]

    def __bool__(self) -> bool:
        return bool(self._sorted)

    def has(self, kind: Kind, *names: str) -> bool:
        key = key_of(self._secret, kind, *names)
        return any(keys.item(keys.searchsorted(key) % len(keys)) == key for keys in self._sorted)


class LiveOutbound:
    """Follows the files. Safe from any thread."""

    def __init__(self, state_dir: Path) -> None:
        self._files = OutboundFiles(state_dir)
        self._known = KnownKeys(Newest(), np.zeros(0, np.int64))
        self._suspects: frozenset[str] = frozenset()
        self._index_seen: object = None
        self._newest_seen: object = None
        self._suspects_seen: object = None
        self._next_check = 0.0

    def known(self) -> KnownKeys:
        if (now := time.monotonic()) >= self._next_check:
            self._next_check, files = now + CHECK_SECONDS, self._files
            if (seen := stamp(files.newest)) != self._newest_seen:
                newest, index_seen = files.read_newest(), stamp(files.index)
                index = self._known.index if index_seen == self._index_seen else files.map_index()
                self._known = KnownKeys(newest, index)
                self._newest_seen, self._index_seen = seen, index_seen
        return self._known

    def is_suspect(self, account: str) -> bool:
        """It looks at the file every time, since a stolen account sends fast."""
        if (seen := stamp(self._files.suspects)) != self._suspects_seen:
            self._suspects, self._suspects_seen = self._files.read_suspects(), seen
        return account in self._suspects
