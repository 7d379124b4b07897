"""A message's MIME tree, as the flat list of parts that a client would show or offer.

Parts are ranges of the raw message, so an attachment is never copied or decoded. Nothing is
raised. Past the limit on parts or depth, what is left is taken for plain text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spamfilterd.mail import limits
from spamfilterd.mail.headers import (
    Buffer,
    Headers,
    message_start,
    parameters,
    read_block,
    without_comments,
)
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.transfer import decode_transfer

_MEDIA_TYPE = re.compile(rb"[\s\"]*(?:\([^)]*\)\s*)?([\w.+-]{1,60})\s*/\s*([\w.+-]{1,100})")
_DELIMITER_TAIL = re.compile(rb"(--)?[ \t\r]*+(?:\n|\Z)")
_UNDECLARED_BOUNDARY = re.compile(rb"--(?<![^\s]--)([^\s]{1,200}+)[ \t\r]*\n(?i:content-)")
_NOTHING_MORE = re.compile(rb"\s*+\Z")
_TEXT_PART = re.compile(rb"(?i)(?:content-.{0,200}\n){0,3}?content-type:\s{0,9}text/")
_MESSAGE_TYPES = ("message/rfc822", "message/global")
_MAX_INDENT = 80
_SEARCH_BYTES = 1 << 16


@dataclass(slots=True)
class Part:
    raw: Buffer
    start: int
    end: int
    media_type: str = "text/plain"
    charset: str = ""
    encoding: str = ""
    filename: bytes = b""
    is_attachment: bool = False
    attached_subject: bytes = b""

    def content(self, budget: Budget) -> bytes:
        return decode_transfer(self.raw[self.start : self.end], self.encoding, budget)


class MimeTree:
    def __init__(self, raw: Buffer) -> None:
        opening = raw[: limits.MAX_FIELD_BYTES]
        if b"\n" not in opening and b"\r" in opening:  # saved with the old Mac line ends
            raw = raw[:].replace(b"\r", b"\n")
        self.raw = raw
        self.budget = Budget()
        if len(raw) > limits.MAX_MESSAGE_BYTES:
            self.budget.note_passed("size")
        self.media_types: set[str] = set()
        self.attachments: list[Part] = []
        end = min(len(raw), limits.MAX_MESSAGE_BYTES)
        self.headers, body = self._read_headers(raw, message_start(raw), end, in_part=False)
        self.fields = dict(reversed(self.headers))  # the first of each name
        self.shown = self._walk(Part(raw, body, end), self.fields, 0)

    def _read_headers(
        self, raw: Buffer, start: int, end: int, in_part: bool
    ) -> tuple[Headers, int]:
        headers, body = read_block(raw, start, end, self.budget.header_bytes, in_part)
        self.budget.header_bytes = max(0, self.budget.header_bytes - (body - start))
        if not self.budget.header_bytes or len(headers) > limits.MAX_HEADERS:
            self.budget.note_passed("headers")
        return headers[: limits.MAX_HEADERS], body

    def _walk_entity(self, part: Part, depth: int, is_message: bool = False) -> list[Part]:
        """Walk a range that starts with headers of its own."""
        headers, part.start = self._read_headers(part.raw, part.start, part.end, in_part=True)
        fields = dict(reversed(headers))
        shown = self._walk(part, fields, depth)
        if is_message and shown:
            shown[0].attached_subject = fields.get(b"subject", b"")
        return shown

    def _walk(self, part: Part, fields: dict[bytes, bytes], depth: int) -> list[Part]:
        boundary = _describe(part, fields)
        self.media_types.add(part.media_type)
        is_multipart = part.media_type.startswith("multipart/")
        if is_multipart or part.media_type in _MESSAGE_TYPES:
            if depth < limits.MAX_DEPTH:
                if is_multipart:
                    return self._walk_multipart(part, boundary, depth + 1)
                return self._walk_message(part, depth + 1)
            self.budget.note_passed("depth")
        elif part.is_attachment or not part.media_type.startswith("text/"):
            self.attachments.append(part)
            return []
        return [part]

    def _walk_message(self, part: Part, depth: int) -> list[Part]:
        inner = Part(part.raw, part.start, part.end)
        # Encoding a message is against the standard, yet done. Once is enough to undo.
        if part.raw is self.raw and re.search("base64|quoted", part.encoding):
            self.attachments.append(part)
            content = part.content(self.budget)
            inner = Part(content, message_start(content), len(content))
        else:
            inner.start += message_start(part.raw[part.start : min(part.end, part.start + 1000)])
        return self._walk_entity(inner, depth, is_message=True)

    def _walk_multipart(self, part: Part, boundary: bytes, depth: int) -> list[Part]:
        ranges = list(self._split(part, boundary)) if boundary else []
        if not ranges and (
            guess := _UNDECLARED_BOUNDARY.search(
                part.raw, part.start, min(part.end, part.start + limits.MAX_FIELD_BYTES)
            )
        ):
            ranges = list(self._split(part, guess[1]))
        if not ranges:
            return [part]
        default = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
        children = [
            self._walk_entity(Part(part.raw, start, end, default), depth) for start, end in ranges
        ]
        if part.media_type == "multipart/alternative":
            children = _displayed(children)
        return [leaf for child in children for leaf in child]

    def _split(self, part: Part, boundary: bytes) -> Iterator[tuple[int, int]]:
        """The ranges between delimiter lines. An unclosed last one runs to the part's end."""
        raw, marker, position = part.raw, b"--" + boundary, part.start
        opened, all_indented = None, True
        while (found := _find_marker(raw, marker, position, part.end)) >= 0:
            if self.budget.parts <= 0 or self.budget.false_boundaries <= 0:
                self.budget.note_passed("parts")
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
                self.budget.false_boundaries -= 1
                continue
            all_indented &= unindented != before
            if opened is not None:
                self.budget.parts -= 1
                kept = unindented.removesuffix(b"\n").removesuffix(b"\r")
                yield opened, max(opened, found - len(before) + len(kept))
            if tail[1]:
                return
            opened = position = tail.end()
        if opened is not None:
            yield opened, part.end


def _find_marker(raw: Buffer, marker: bytes, start: int, end: int) -> int:
    """`raw.find`, but leaping from dash to dash: base64 has none, and that is ten times as fast."""
    while (dash := raw.find(b"-", start, end)) >= 0:
        start = dash + _SEARCH_BYTES
        if (found := raw.find(marker, dash, min(end, start + len(marker)))) >= 0:
            return found
    return -1


def _may_hide_text(part: Part, delimiter_tail: re.Match[bytes]) -> bool:
    """Clients take an indented delimiter for content, and show what follows it."""
    harmless = _NOTHING_MORE if delimiter_tail[1] else _TEXT_PART
    return not harmless.match(part.raw, delimiter_tail.end(), part.end)


def _describe(part: Part, fields: dict[bytes, bytes]) -> bytes:
    """Fill in what a part's fields say of it, and return its boundary."""
    part.encoding = (
        without_comments(fields.get(b"content-transfer-encoding", b""))[:100]
        .decode("latin-1")
        .lower()
    )
    found: dict[bytes, bytes] = {}
    if content_type := without_comments(fields.get(b"content-type", b"")):
        if named := _MEDIA_TYPE.match(content_type):
            part.media_type = b"/".join(named.groups()).decode().lower()
        found = parameters(content_type)
        part.charset = found.get(b"charset", b"").decode("latin-1").strip("' ").lower()
        part.filename = found.get(b"name", b"")
    if disposition := without_comments(fields.get(b"content-disposition", b"")):
        part.is_attachment = disposition[:10].lower() == b"attachment"
        part.filename = parameters(disposition).get(b"filename", part.filename)
    return found.get(b"boundary", b"").rstrip()


def _displayed(alternatives: list[list[Part]]) -> list[list[Part]]:
    """Clients show HTML in place of the plain text before it. In any other order, they differ."""
    usable = [
        parts
        for parts in alternatives
        if any(part.end - part.start > 2 and part.media_type != "text/calendar" for part in parts)
    ]
    is_rich = [any(part.media_type == "text/html" for part in parts) for parts in usable]
    return usable[is_rich.index(True) :] if any(is_rich) else usable or alternatives
