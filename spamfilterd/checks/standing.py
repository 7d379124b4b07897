"""What is known of a domain before it has sent anything: a table of hashed names.

The file is MAGIC, then BUCKETS + 1 offsets, then the entries, all as little-endian 32-bit numbers.
A name's hash picks its bucket, and an entry holds 28 more bits of that hash and the standing. It is
mapped, so all processes share one copy. Opening raises SpamfilterError; looking up never raises.
"""

import mmap
import weakref
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache, partial
from hashlib import blake2b
from pathlib import Path

import numpy as np

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mail.domains import MAX_NAME_CHARS, registered_domain

MAGIC = b"spamfilterd standing 1\n\0"
BUCKETS = 1 << 16
_STANDING_BITS = 4
_CACHED_HOSTS = 4096


class Standing(IntEnum):
    """The numbers are stored in the file."""

    LITTLE_KNOWN = 0
    ESTABLISHED = 1  # a web site that many people visit
    MAJOR = 2  # among the ten thousand most linked
    FREE_MAIL = 3  # anyone can have an address there
    DISPOSABLE = 4
    SHARED_HOST = 5  # anyone can have a name beneath it, or a page on it
    SHORTENER = 6
    MAIL_SERVICE = 7  # sends other people's mail, and counts the clicks on their links
    FILE_SHARING = 8  # where people put documents for each other


class StandingTable:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as stream:
                data = mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)
            numbers = np.frombuffer(data, "<u4", offset=len(MAGIC))
        except OSError as error:
            raise SpamfilterError(f"cannot read {path}: {error.strerror}") from None
        except ValueError:
            raise SpamfilterError(f"{path} is not a table of domains' standing") from None
        self._starts, self._entries = numbers[: BUCKETS + 1], numbers[BUCKETS + 1 :]
        is_whole = len(self._starts) > BUCKETS and self._starts[-1] == len(self._entries)
        if data[: len(MAGIC)] != MAGIC or not is_whole:
            raise SpamfilterError(f"{path} is not a table of domains' standing, or is cut short")
        # A bound method would make a cycle, which keeps the file open long after a reload.
        self.of_host = lru_cache(_CACHED_HOSTS)(
            partial(StandingTable._of_host, weakref.proxy(self))
        )

    def _of_host(self, host: str) -> Standing:
        """The entry of the host, or of the nearest name above it that has the same owner."""
        name, domain = host[-MAX_NAME_CHARS:], registered_domain(host)
        while len(name) >= len(domain) and name:
            standing = self._entry(name)
            if standing is Standing.FREE_MAIL and name != host:
                return Standing.ESTABLISHED  # anyone can get an address there, but no subdomain
            if standing:
                return standing
            name = name.partition(".")[2]
        # The Public Suffix List makes a.web.app a domain of its own, so look at its parent too.
        is_shared = self._entry(name) is Standing.SHARED_HOST
        return Standing.SHARED_HOST if is_shared else Standing.LITTLE_KNOWN

    def _entry(self, name: str) -> Standing:
        bucket, check = _place(name)
        start, end = self._starts[bucket : bucket + 2].tolist()
        for entry in self._entries[start:end].tolist():
            if entry >> _STANDING_BITS == check:
                return _BY_NUMBER.get(entry % (1 << _STANDING_BITS), Standing.LITTLE_KNOWN)
        return Standing.LITTLE_KNOWN


_BY_NUMBER = {standing.value: standing for standing in Standing}


def pack_table(standings: Mapping[str, Standing]) -> bytes:
    """The contents of a table's file. Names are in lower-case ASCII."""
    rows = sorted((*_place(name), standing) for name, standing in standings.items())
    buckets, checks, numbers = np.array(rows, np.int64).reshape(-1, 3).T
    starts = buckets.searchsorted(np.arange(BUCKETS + 1))
    entries = checks << _STANDING_BITS | numbers
    return MAGIC + np.concatenate([starts, entries]).astype("<u4").tobytes()


def _place(name: str) -> tuple[int, int]:
    """A name's bucket, and the bits that tell it from the others there."""
    number = int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=6).digest())
    return number % BUCKETS, number // BUCKETS >> _STANDING_BITS
