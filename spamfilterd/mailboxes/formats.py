"""What a file is, by its first bytes: compressed, encrypted, or something other than mail.

`unpacked` raises OSError with the cause, for a file that is damaged or cannot be mail. Streams are
decompressed as they are read, so memory does not grow with a file's size.
"""

import importlib
import io
import re
import struct
import sys
from collections.abc import Callable
from typing import IO, Any

_DOVECOT_LZ4 = b"Dovecot-LZ4\r*\x9b\xc5"
_MAX_LZ4_CHUNK_BYTES = 1 << 20
_OPENING_BYTES = 16

_OUTLOOK_ADVICE = "export the mail as mbox or .eml"
_UTF_16 = "UTF-16 text, not mail as it was sent; save it as UTF-8"
_NOT_MAIL = {
    b"CRYPTED\x03\x07": "mail that Dovecot's mail_crypt has encrypted; read it through imaps://",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"!BDN": f"an Outlook data file; {_OUTLOOK_ADVICE}",
    b"\xd0\xcf\x11\xe0": f"an Outlook or Office file; {_OUTLOOK_ADVICE}",
    b"\xff\xfe": _UTF_16,
    b"\xfe\xff": _UTF_16,
    b"%PDF-": "a PDF, not mail",
    b"SQLite format 3\0": "a database, not mail",
    **dict.fromkeys((b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a"), "a picture, not mail"),
    **dict.fromkeys((b"<?xml", b"bplist00"), "a property list or XML, not mail"),
}
_SIGNATURES = tuple(_NOT_MAIL)
_SIEVE = re.compile(rb'(?>\s++|#.*+|/\*(?s:.*?)\*/)*+(?:require\s*+[\["]|if\s[^:\n]*+:\w|keep;)')
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:>?From |[A-Za-z][\w.-]{0,100}+[ \t]*+:)")
_CONTROL = re.compile(rb"[\0-\x08]")


def not_mail(head: bytes) -> str:
    """What a file is, if it is known not to be mail."""
    if head.startswith(_SIGNATURES):
        return next(kind for start, kind in _NOT_MAIL.items() if head.startswith(start))
    if head.startswith(b"ustar", 257) and b"\0" in head[:257]:
        return "a tar archive; unpack it first"
    if starts_like_mail(head):
        return ""
    if _SIEVE.match(head, 0, 4096):
        return "a Sieve script, not mail"
    return "binary data, not mail" if _CONTROL.search(head, 0, 256) else ""


def starts_like_mail(head: bytes) -> bool:
    return _HEADER.match(head) is not None


def unpacked(file: io.BufferedReader) -> IO[bytes]:
    """The file's content, decompressed if need be."""
    opening = file.peek(_OPENING_BYTES)[:_OPENING_BYTES]
    for signature, open_stream in _COMPRESSED.items():
        if opening.startswith(signature):
            return io.BufferedReader(_Checked(open_stream(file)))
    return file


class _Checked(io.RawIOBase):
    """Each library has errors of its own for damage. This turns them all into OSError."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except OSError:
            raise
        except Exception as error:
            raise OSError(f"its compressed data is damaged ({error})") from error
        buffer[: len(data)] = data
        return len(data)


class _DovecotLz4:
    """Dovecot's own framing: the largest chunk's size, and then each chunk after its length."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._chunk = file, io.BytesIO()
        file.read(len(_DOVECOT_LZ4) + 4)

    def read(self, size: int) -> bytes:
        from lz4.block import decompress

        while not (data := self._chunk.read(size)) and (prefix := self._file.read(4)):
            length = min(struct.unpack(">I", prefix)[0], 2 * _MAX_LZ4_CHUNK_BYTES)
            self._chunk = io.BytesIO(decompress(self._file.read(length), _MAX_LZ4_CHUNK_BYTES))
        return data


def _opener(module: str) -> Callable[[IO[bytes]], Any]:
    """Most runs meet no compressed file, so a library is loaded when it is first needed."""
    return lambda file: importlib.import_module(module).open(file)


_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": _opener("gzip"),
    b"\xfd7zXZ\0": _opener("lzma"),
    b"\x28\xb5\x2f\xfd": _opener(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    ),
    **dict.fromkeys((b"BZh%d1AY&SY" % level for level in range(1, 10)), _opener("bz2")),
    _DOVECOT_LZ4: _DovecotLz4,
}
