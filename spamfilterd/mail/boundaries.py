"""Where a multipart's parts are. Never raises.

Past the limits on parts, false boundaries or bytes searched, the open part runs to the end.
"""

import re
from collections.abc import Iterator

from spamfilterd.mail.headers import Buffer
from spamfilterd.mail.limits import MAX_FIELD_BYTES, Budget
from spamfilterd.mail.parts import Part

_DELIMITER_TAIL = re.compile(rb"(--)?[ \t\r]{0,1000}+(?:\n|\Z)")
_UNDECLARED_BOUNDARY = re.compile(rb"--(?<![^\s]--)([^\s]{1,200}+)[ \t\r]*+\n(?i:content-)")
_NOTHING_MORE = re.compile(rb"\s{0,1000}+\Z")
_TEXT_PART = re.compile(rb"(?i)(?:content-.{0,200}\n){0,3}?content-type:\s{0,9}text/")
_MAX_INDENT = 80
_FIRST_WINDOW_BYTES, _LAST_WINDOW_BYTES = 1 << 12, 1 << 16


def part_ranges(part: Part, budget: Budget) -> list[tuple[int, int]]:
    """If the declared boundary is missing or wrong, the first delimiter in the body is used."""
    ranges = list(_split(part, part.boundary, budget)) if part.boundary else []
    if not ranges:
        horizon = min(part.end, part.start + MAX_FIELD_BYTES)
        if guess := _UNDECLARED_BOUNDARY.search(part.raw, part.start, horizon):
            return list(_split(part, guess[1], budget))
    return ranges


def _split(part: Part, boundary: bytes, budget: Budget) -> Iterator[tuple[int, int]]:
    """The ranges between delimiter lines. An unclosed last one runs to the part's end."""
    raw, marker, position = part.raw, b"--" + boundary, part.start
    opened, all_indented = None, True
    while (found := _find_marker(raw, marker, position, part.end, budget)) >= 0:
        if budget.parts <= 0 or budget.false_boundaries <= 0:
            budget.note_passed("parts")
            break
        position = found + len(marker)
        before = raw[max(part.start, found - _MAX_INDENT) : found]
        unindented = before.rstrip(b" \t")
        tail = _DELIMITER_TAIL.match(raw, position, part.end)
        if (
            not tail
            or unindented[-1:] not in b"\n"
            or (tail[1] and opened is None)
            or (unindented != before and not all_indented and _may_hide_text(part, tail))
        ):
            budget.false_boundaries -= 1
            continue
        all_indented &= unindented != before
        if opened is not None:
            budget.parts -= 1
            kept = unindented.removesuffix(b"\n").removesuffix(b"\r")
            yield opened, max(opened, found - len(before) + len(kept))
        if tail[1]:
            return
        opened = position = tail.end()
    if opened is not None:
        yield opened, part.end


def _find_marker(raw: Buffer, marker: bytes, start: int, end: int, budget: Budget) -> int:
    """`raw.find`, window by window. Base64 has no dash, and one byte is ten times as quick to find.

    Each window is copied, because `mmap.find` takes quadratic time in older Pythons.
    """
    size = _FIRST_WINDOW_BYTES
    while start < end:
        window = raw[start : min(end, start + size + len(marker))]
        budget.searched_bytes -= len(marker)
        if b"-" in window:
            found = window.find(marker)
            budget.searched_bytes -= found if found >= 0 else len(window)
            if found >= 0:
                return start + found
        if budget.searched_bytes < 0:
            budget.note_passed("parts")
            break
        start, size = start + size, min(4 * size, _LAST_WINDOW_BYTES)
    return -1


def _may_hide_text(part: Part, delimiter_tail: re.Match[bytes]) -> bool:
    """Clients take an indented delimiter for content, and show what follows it."""
    harmless = _NOTHING_MORE if delimiter_tail[1] else _TEXT_PART
    return not harmless.match(part.raw, delimiter_tail.end(), part.end)
