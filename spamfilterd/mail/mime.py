"""A message's MIME tree, as the flat lists of the parts that a client would show or offer.

Parts are ranges of the raw message, so an attachment is copied only if it is opened. Nothing is
raised. Past the limit on parts or depth, what is left is taken for plain text.
"""

import re
from dataclasses import replace

from spamfilterd.mail import limits
from spamfilterd.mail.boundaries import part_ranges
from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.files.opening import open_file
from spamfilterd.mail.headers import Buffer, Headers, decode_header, message_start, read_block
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.parts import Part

MESSAGE_TYPES = ("message/rfc822", "message/global")
PAGE_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml", "text/x-amp-html")
CALENDAR_TYPES = ("text/calendar", "application/ics", "text/x-vcalendar")
_BY_ENDING = {
    **dict.fromkeys(("htm", "html", "shtm", "shtml", "xhtml", "xht", "hta", "svg"), "text/html"),
    **dict.fromkeys(("ics", "ical", "vcs"), "text/calendar"),
}
_BODY_TYPES = ("text/plain", "text/html", "text/enriched", "text/richtext")
_DECIDING_FIELDS = (b"content-type", b"content-transfer-encoding")
_ENCODED = re.compile("base64|quoted")
_BLANK_PART_BYTES = 200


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
        self.file_names: list[bytes] = []  # of all parts, whether or not they are attachments
        self.attachments: list[Part] = []
        end = min(len(raw), limits.MAX_MESSAGE_BYTES)
        self.headers, body = self._read_headers(raw, message_start(raw), end, in_part=False)
        self.fields = dict(reversed(self.headers))  # the first of each name
        self.texts = self._walk_entity(Part(raw, body, end), self.headers, self.fields, 0)
        if self.attachments:
            self.texts += self._attached_texts()

    def _read_headers(
        self, raw: Buffer, start: int, end: int, in_part: bool
    ) -> tuple[Headers, int]:
        headers, body = read_block(raw, start, end, self.budget.header_bytes, in_part)
        self.budget.header_bytes = max(0, self.budget.header_bytes - (body - start))
        if not self.budget.header_bytes or len(headers) > limits.MAX_HEADERS:
            self.budget.note_passed("headers")
            del headers[limits.MAX_HEADERS :]
        return headers, body

    def _walk_range(self, part: Part, depth: int, is_message: bool = False) -> list[Part]:
        """Walk a range that starts with headers of its own."""
        headers, part.start = self._read_headers(part.raw, part.start, part.end, in_part=True)
        fields = dict(reversed(headers))
        texts = self._walk_entity(part, headers, fields, depth)
        if is_message and texts:
            texts[0].attached_subject = fields.get(b"subject", b"")
        return texts

    def _walk_entity(
        self, part: Part, headers: Headers, fields: dict[bytes, bytes], depth: int
    ) -> list[Part]:
        if len(fields) < len(headers):
            last = dict(headers)
            if any(last.get(name) != fields.get(name) for name in _DECIDING_FIELDS):
                return self._walk_both_ways(part, fields, last, depth)
        part.describe(fields)
        return self._walk(part, depth)

    def _walk_both_ways(
        self, part: Part, first: dict[bytes, bytes], last: dict[bytes, bytes], depth: int
    ) -> list[Part]:
        """Of two Content-Type fields, some clients follow the first and some the last."""
        other = replace(part)
        part.describe(first)
        other.describe(last)
        part, other = sorted((part, other), key=_richness, reverse=True)
        known = len(self.attachments)
        texts = self._walk(part, depth)
        is_source = (part.media_type, other.media_type) == ("text/html", "text/plain")
        if not is_source and self.budget.afford_second_reading(other.end - other.start):
            texts += [replace(text, is_doubtful=True) for text in self._walk(other, depth)]
        for attachment in self.attachments[known:]:
            attachment.is_read_whole = True
        return texts

    def _walk(self, part: Part, depth: int) -> list[Part]:
        self.media_types.add(part.media_type)
        if part.filename or part.type_name:
            self.file_names += {part.filename, part.type_name} - {b""}
        is_multipart = part.media_type.startswith("multipart/")
        if is_multipart or part.media_type in MESSAGE_TYPES:
            if depth < limits.MAX_DEPTH:
                walk = self._walk_multipart if is_multipart else self._walk_message
                return walk(part, depth + 1)
            self.budget.note_passed("depth")
        elif part.is_attachment or not part.media_type.startswith("text/"):
            self.attachments.append(part)
            part.filename = self.budget.clip_name(part.filename)
            part.contents = open_file(part, self.budget)
            if part.contents and part.contents.message and depth < limits.MAX_DEPTH:
                signed = part.contents.message
                return self._walk_range(Part(signed, 0, len(signed)), depth + 1)
            return []
        part.is_doubtful = part.media_type in CALENDAR_TYPES
        return [part]

    def _walk_message(self, part: Part, depth: int) -> list[Part]:
        inner = Part(part.raw, part.start, part.end)
        # Encoding a message is against the standard, yet done.
        if is_encoded := _ENCODED.search(part.encoding):
            self.attachments.append(part)
            part.filename = self.budget.clip_name(part.filename)
            part.is_read_whole = not self.budget.afford_file(part.end - part.start)
        if is_encoded and not part.is_read_whole:
            content = part.content(self.budget)
            part.contents = Contents(message=content)
            inner = Part(content, message_start(content), len(content))
        else:
            inner.start += message_start(part.raw[part.start : min(part.end, part.start + 1000)])
        return self._walk_range(inner, depth, is_message=True)

    def _walk_multipart(self, part: Part, depth: int) -> list[Part]:
        if not (ranges := part_ranges(part, self.budget)):
            return [part]
        default = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
        children = [
            self._walk_range(Part(part.raw, start, end, default), depth) for start, end in ranges
        ]
        if part.media_type == "multipart/alternative":
            return _displayed(children)
        return [leaf for child in children for leaf in child]

    def _attached_texts(self) -> list[Part]:
        """Pages and invitations, which open with a click; and a body that is marked as attached."""
        has_body = not all(map(_is_blank, self.texts))
        texts = []
        for part in self.attachments:
            name = decode_header(part.filename).rstrip(". ").lower()
            media_type = _BY_ENDING.get(name.rpartition(".")[2], part.media_type)
            is_body = media_type == "text/plain" and not (has_body and name)
            if not part.contents and (is_body or media_type in PAGE_TYPES + CALENDAR_TYPES):
                part.is_read_whole = True
                texts.append(replace(part, media_type=media_type, is_doubtful=True))
        return texts


def _richness(part: Part) -> int:
    kinds = ("text/", "text/html", "message/", "multipart/")
    return max(
        [rank + 1 for rank, kind in enumerate(kinds) if part.media_type.startswith(kind)] or [0]
    )


def _is_blank(part: Part) -> bool:
    return part.end - part.start < _BLANK_PART_BYTES and not part.opening(_BLANK_PART_BYTES).strip()


def _displayed(alternatives: list[list[Part]]) -> list[Part]:
    """Clients show the last alternative that they can, and nearly all prefer HTML to plain text.

    One that comes later still is doubtful, if it is of a kind that any client shows.
    """
    shown: list[Part] = []
    later: list[Part] = []
    has_html = False
    for parts in alternatives:
        kinds = {part.media_type for part in parts if part.end - part.start > 2}
        if "text/html" in kinds or not (has_html or kinds.isdisjoint(_BODY_TYPES)):
            shown, has_html = parts, "text/html" in kinds
            later = [part for part in later if part.media_type not in _BODY_TYPES]
        else:
            later += parts
    if not shown:
        return later
    return shown + [
        replace(part, is_doubtful=True)
        for part in later
        if part.media_type in _BODY_TYPES + PAGE_TYPES + CALENDAR_TYPES
    ]
