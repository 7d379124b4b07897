"""Base64, quoted-printable and uuencode, read as forgivingly as mail clients do. Never raises.

Decoding runs in C, but each repair of damage costs a step in Python. Past MAX_REPAIRS in one
message, damage is left as it is.
"""

import re
import string
from binascii import Error, a2b_base64, a2b_qp, a2b_uu

from spamfilterd.mail.limits import Budget

_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\r?\n")
_PROSE = re.compile(rb"\A \w|\w \w")
UUENCODED = re.compile(rb"begin(?<![^\n]begin) [0-7]{3,4} ([^\r\n]{1,400})\r?\n")
_UU_END = re.compile(rb"\nend\b|\Z")


def decode_transfer(data: bytes, encoding: str, budget: Budget) -> bytes:
    """`encoding` is the word in Content-Transfer-Encoding; an unknown one changes nothing."""
    if "base64" in encoding:
        return decode_base64(data, budget)
    if "quoted" in encoding:
        if _spend_repairs(0, budget):
            data, repairs = _PADDED_SOFT_BREAK.subn(b"", data, budget.repairs)
            _spend_repairs(repairs, budget)
        return a2b_qp(data)
    if "uue" in encoding and (begin := UUENCODED.search(data)):
        return decode_uu(data, begin.end(), budget)[0]
    return data


def decode_base64(data: bytes, budget: Budget | None = None) -> bytes:
    """Junk is skipped, padding is optional, and separately padded runs are joined."""
    data = data.rstrip(b"= \t\r\n")
    if b"=" not in data:
        return _decode_run(data)
    budget = budget or Budget()
    first, *later = data.split(b"=", max(0, budget.repairs))
    _spend_repairs(len(later), budget)
    # Prose after the padding is a footer that a mailing list added.
    runs = [first, *(run for run in later if not _PROSE.search(run, 0, 1000))]
    return b"".join(map(_decode_run, runs))


def _decode_run(run: bytes) -> bytes:
    try:
        return a2b_base64(run + b"==")
    except Error:  # one letter too many to make a byte
        return a2b_base64(run.translate(None, _NOT_BASE64)[:-1] + b"==")


def decode_uu(data: bytes, start: int, budget: Budget) -> tuple[bytes, int]:
    """The content whose lines start at `start`, and where its `end` line ends."""
    end = _UU_END.search(data, start - 1)
    assert end
    lines = data[start : end.start()].split(b"\n", max(0, budget.repairs))
    if not _spend_repairs(len(lines), budget):
        lines.pop()
    return b"".join(map(_decode_uu_line, lines)), end.end()


def _decode_uu_line(line: bytes) -> bytes:
    try:
        # Some encoders add a checksum after the letters that the line's length calls for.
        return (
            a2b_uu(line[: ((line[0] - 32) % 64 * 4 + 5) // 3].rstrip(b"\r"))
            if line.strip()
            else b""
        )
    except Error:
        return b""


def _spend_repairs(count: int, budget: Budget) -> bool:
    """Whether any are left."""
    budget.repairs -= count
    if budget.repairs <= 0:
        budget.note_passed("encoding")
    return budget.repairs > 0
