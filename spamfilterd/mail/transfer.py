"""Base64 and quoted-printable, read as forgivingly as mail clients do. Never raises."""

import re
import string
from binascii import Error, a2b_base64, a2b_qp

_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\r?\n")
_PROSE = re.compile(rb"\A \w|\w \w")
_MAX_PADDED_RUNS = 100_000


def decode_base64(data: bytes) -> bytes:
    """Junk is skipped, padding is optional, and separately padded runs are joined."""
    first, *later = data.rstrip(b"= \t\r\n").split(b"=", _MAX_PADDED_RUNS)
    # Prose after the padding is a footer that a mailing list added.
    return b"".join(map(_decode_run, [first, *(run for run in later if not _PROSE.search(run))]))


def _decode_run(run: bytes) -> bytes:
    try:
        return a2b_base64(run + b"==")
    except Error:  # one letter too many to make a byte
        return a2b_base64(run.translate(None, _NOT_BASE64)[:-1] + b"==")


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    """`encoding` is the value of Content-Transfer-Encoding; an unknown one changes nothing."""
    encoding = encoding.lower()
    if b"base64" in encoding:
        return decode_base64(data)
    if b"quoted" in encoding:
        return a2b_qp(_PADDED_SOFT_BREAK.sub(b"", data))
    return data
