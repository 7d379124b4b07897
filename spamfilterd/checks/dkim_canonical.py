"""A message in the forms that DKIM signs (RFC 6376, section 3.4).

Lines may end in CRLF or in a bare line feed. Never raises. Work is linear in the message, and the
body is held CHUNK_BYTES at a time.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spamfilterd.mail.headers import Buffer, message_start
from spamfilterd.mail.limits import MAX_HEADER_BYTES

CHUNK_BYTES = 1 << 16
_CR, _LF, _SPACE = b"\r\n "
_HEADER_END = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:)(?:\r?\n)?")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_TAB_TO_SPACE = bytes.maketrans(b"\t", b" ")

# Whole fields by lower-case name, top first, with a bare line feed in each fold.
Fields = dict[bytes, list[bytes]]


class BodyHash(NamedTuple):
    digest: bytes
    length: int


class SignedMessage:
    def __init__(self, raw: Buffer) -> None:
        start = message_start(raw)
        end = _HEADER_END.search(raw, start, start + MAX_HEADER_BYTES)
        header_end, self._body_start = end.span() if end else (start + MAX_HEADER_BYTES,) * 2
        header = raw[start:header_end].replace(b"\r\n", b"\n").removesuffix(b"\r")
        self._raw = raw
        self._body_hashes: dict[bool, BodyHash] = {}
        self._relaxed: dict[bytes, bytes] = {}
        self.fields: Fields = {}
        for field in _FIELD_END.split(header):
            self.fields.setdefault(field.partition(b":")[0].rstrip().lower(), []).append(field)

    def body_hash(self, is_relaxed: bool) -> BodyHash:
        """Worked out once, however many signatures need it."""
        if is_relaxed not in self._body_hashes:
            chunks = _canonical_chunks(self._raw, self._body_start, is_relaxed)
            self._body_hashes[is_relaxed] = _hash_body(chunks, is_relaxed)
        return self._body_hashes[is_relaxed]

    def header_digest(
        self, fields: Fields, names: Iterable[bytes], signature: bytes, is_relaxed: bool
    ) -> bytes:
        """The hash of the named `fields`, each taken from the bottom up, and of the signature."""
        used: dict[bytes, int] = {}
        signed = []
        for name in names:
            count = used[name] = used.get(name, 0) + 1
            if count <= len(fields.get(name, ())):
                signed.append(fields[name][-count])
        signed.append(signature)
        if not is_relaxed:
            return hashlib.sha256(b"\n".join(signed).replace(b"\n", b"\r\n")).digest()
        for field in signed:
            if field not in self._relaxed:
                self._relaxed[field] = _relaxed_field(field)
        return hashlib.sha256(b"\r\n".join([self._relaxed[field] for field in signed])).digest()


def _relaxed_field(field: bytes) -> bytes:
    name, _, value = field.partition(b":")
    words = value.translate(_TAB_TO_SPACE, b"\n").split(b" ")
    return name.rstrip().lower() + b":" + b" ".join(filter(None, words))


def _canonical_chunks(raw: Buffer, start: int, is_relaxed: bool) -> Iterator[bytes]:
    held = b""
    for offset in range(start, len(raw), CHUNK_BYTES):
        chunk = _with_crlf(held + raw[offset : offset + CHUNK_BYTES])
        if is_relaxed:
            chunk = _without_spare_spaces(chunk)
        # What becomes of a last space or carriage return depends on the bytes that follow.
        settled = chunk.removesuffix(b"\r").removesuffix(b" ")
        held = chunk[len(settled) :]
        yield settled
    yield b"" if is_relaxed and held == b" " else held


def _with_crlf(chunk: bytes) -> bytes:
    if _CR in chunk:
        codes = np.frombuffer(chunk, np.uint8)
        if chunk[0] != _LF and not np.count_nonzero((codes[1:] == _LF) & (codes[:-1] != _CR)):
            return chunk
        chunk = chunk.replace(b"\r\n", b"\n")
    return chunk.replace(b"\n", b"\r\n")


def _without_spare_spaces(chunk: bytes) -> bytes:
    """Drop each space that stands before another, or before the end of a line.

    With arrays this is several times as fast as with `replace`, and no input makes it slow.
    """
    chunk = chunk.replace(b"\t", b" ")
    if _SPACE not in chunk:
        return chunk
    codes = np.frombuffer(chunk, np.uint8)
    is_spare = codes == _SPACE
    is_before_gap = np.zeros(len(chunk), bool)
    is_before_gap[:-1] = is_spare[1:]
    is_before_gap[:-2] |= codes[2:] == _LF  # which always follows a carriage return
    is_spare &= is_before_gap
    return codes[~is_spare].tobytes() if np.count_nonzero(is_spare) else chunk


def _hash_body(chunks: Iterable[bytes], is_relaxed: bool) -> BodyHash:
    """Empty lines at the end do not count, so the hash is noted after each chunk's last text."""
    running, length = hashlib.sha256(), 0
    noted, noted_length = running.copy(), 0
    for chunk in chunks:
        end = _end_of_text(chunk)
        if end:
            running.update(memoryview(chunk)[:end])
            noted, noted_length = running.copy(), length + end
        running.update(chunk[end:])
        length += len(chunk)
    if noted_length or not is_relaxed:
        noted.update(b"\r\n")
        noted_length += 2
    return BodyHash(noted.digest(), noted_length)


def _end_of_text(chunk: bytes) -> int:
    """Where the line ends that close a chunk begin. A carriage return on its own is text."""
    if chunk.endswith(b"\r"):
        return len(chunk)
    end = len(chunk.rstrip(b"\r\n"))
    return max(end, chunk.rfind(b"\r\r", end) + 1)
