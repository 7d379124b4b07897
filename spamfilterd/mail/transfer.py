"""Base64, quoted-printable, uuencode and flowed text, read as forgivingly as mail clients do.

Never raises. Decoding runs in C, but each repair of damage costs a step in Python. Past
MAX_REPAIRS in one message, damage is left as it is.
"""

import re
import string
from binascii import Error, a2b_base64, a2b_qp, a2b_uu

from spamfilterd.mail.limits import Budget

_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_ALPHABET))
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++\r?\n")
_PROSE = re.compile(rb"\A \w|\w \w")
_UU_BEGIN = rb"begin(?<![^\n]begin) [0-7]{3,4} ([^\r\n]{1,400}+)\r?\n"
_UU_START = re.compile(_UU_BEGIN)
# Inside a text, only what cannot be prose is taken for a file.
_UU_FILE = re.compile(
    _UU_BEGIN + rb"((?>M[!-`]{60}+.?\r?\n)*+(?>[!-L][!-`]{1,61}+\r?\n)?)[` ]?\r?\n?end\b"
)
_SOFT_BREAK = re.compile(r" (?<!\n-- )\r?\n(?:>++ ?| )?")


def decode_transfer(data: bytes, encoding: str, budget: Budget) -> bytes:
    """`encoding` is the word in Content-Transfer-Encoding; an unknown one changes nothing."""
    if "base64" in encoding:
        return decode_base64(data, budget)
    if "quoted" in encoding:
        if (b"= " in data or (b"\t" in data and b"=\t" in data)) and _spend_repairs(0, budget):
            data, repairs = _PADDED_SOFT_BREAK.subn(b"", data, budget.repairs)
            _spend_repairs(repairs, budget)
        return a2b_qp(data)
    if "uue" in encoding and (begin := _UU_START.search(data)):
        return _decode_uu(data[begin.end() :].partition(b"\nend")[0], budget)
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


def join_flowed(text: str, budget: Budget) -> str:
    """Undo the line breaks of format=flowed with delsp=yes (RFC 3676)."""
    if _spend_repairs(0, budget):
        text, breaks = _SOFT_BREAK.subn("", text, budget.repairs)
        _spend_repairs(breaks, budget)
    return text


def split_uuencoded(data: bytes, budget: Budget) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """A text without the files that are uuencoded in it; and the name and content of each."""
    kept, files, position = [], [], 0
    for file in budget.each_step(_UU_FILE.finditer(data)):
        kept.append(data[position : file.start()])
        files.append((file[1], _decode_uu(file[2], budget)))
        position = file.end()
    return b"".join([*kept, data[position:]]) if files else data, files


def _decode_uu(data: bytes, budget: Budget) -> bytes:
    lines = data.split(b"\n", max(0, budget.repairs))
    if not _spend_repairs(len(lines), budget):
        lines.pop()
    return b"".join(map(_decode_uu_line, lines))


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
