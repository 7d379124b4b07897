"""The messages that are attached to a report, as when a user forwards spam to the helpdesk.

Never raises. The work is bounded as for reading a message.
"""

from collections.abc import Iterator

from spamfilterd.mail.boundaries import part_ranges
from spamfilterd.mail.headers import decode_header, message_start, read_block
from spamfilterd.mail.limits import MAX_DEPTH, MAX_HEADER_BYTES, Budget
from spamfilterd.mail.mime import MESSAGE_TYPES
from spamfilterd.mail.parts import Part


def attached_messages(raw: bytes) -> list[bytes]:
    """What is attached to one of those in turn stays a part of it."""
    return list(_walk(Part(raw, message_start(raw), len(raw)), Budget(), 0))


def _walk(part: Part, budget: Budget, depth: int) -> Iterator[bytes]:
    headers, part.start = read_block(part.raw, part.start, part.end, MAX_HEADER_BYTES, depth > 0)
    part.describe(dict(reversed(headers)))
    if part.media_type.startswith("multipart/") and depth < MAX_DEPTH:
        default = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
        for start, end in part_ranges(part, budget):
            yield from _walk(Part(part.raw, start, end, default), budget, depth + 1)
    elif part.media_type in MESSAGE_TYPES or decode_header(part.filename).lower().endswith(".eml"):
        yield part.content(budget)
