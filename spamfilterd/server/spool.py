"""A message on its way in: MEMORY_BYTES in memory, and more in an unlinked file under $TMPDIR.

It keeps a little over MAX_MESSAGE_BYTES, so that the reader sees the limit passed, and drops the
rest. If the disk fails, what was kept so far remains and `error` says why: `append` never raises.
"""

import mmap
import os
import tempfile
from collections.abc import Iterator
from io import FileIO

from spamfilterd.mail.limits import MAX_MESSAGE_BYTES

MEMORY_BYTES = 192 << 10


class Spool:
    __slots__ = ("_buffer", "_dropped", "_file", "_is_full", "_mapping", "_written", "error")

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._file: FileIO | None = None
        self._mapping: mmap.mmap | None = None
        self._written = self._dropped = 0
        self._is_full = False
        self.error: OSError | None = None

    @property
    def size(self) -> int:
        """How many bytes arrived, kept or not."""
        return self._written + len(self._buffer) + self._dropped

    @property
    def is_whole(self) -> bool:
        return not self._dropped

    @property
    def is_large(self) -> bool:
        return self._file is not None

    def append(self, data: bytes) -> None:
        if self._is_full:
            self._dropped += len(data)
            return
        self._buffer += data
        if len(self._buffer) > MEMORY_BYTES:
            self._flush()

    def contents(self) -> bytes | mmap.mmap:
        """All that was kept, once the whole message is in."""
        if self._file is None:
            return bytes(self._buffer)
        if not self._is_full:
            self._flush()
        if self._written < MEMORY_BYTES:  # the disk filled up at once
            return b"".join(self.chunks())
        if self._mapping is None:
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE  # all of it will be searched
            self._mapping = mmap.mmap(self._file.fileno(), self._written, flags, mmap.PROT_READ)
        return self._mapping

    def release_pages(self) -> None:
        """Let a message that waits take no memory. What is read again comes back from the file."""
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """What was kept from `start` on, without holding it all in memory. Raises OSError."""
        if self._file is not None:
            for offset in range(start, self._written, MEMORY_BYTES):
                yield os.pread(self._file.fileno(), MEMORY_BYTES, offset)
        yield bytes(self._buffer[max(start - self._written, 0) :])

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()

    def _flush(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see __del__)
            while self._buffer:
                written = self._file.write(self._buffer)
                self._written += written
                del self._buffer[:written]
        except OSError as error:
            self.error = error.with_traceback(None)
        self._is_full = self.error is not None or self._written > MAX_MESSAGE_BYTES
