"""Split a byte stream into messages: an mbox gives many, anything else one.

Only a stream that starts with a `From ` line can be an mbox. A later `From ` line separates
messages only if it has the first one's form and a header follows it, so prose and pasted patches
stay in their message. Time is linear, and memory is bounded by one message of KEPT_BYTES.
"""

import re
from collections.abc import Callable, Iterator

from spamfilterd.mail.limits import MAX_MESSAGE_BYTES

KEPT_BYTES = MAX_MESSAGE_BYTES + 1  # the extra byte tells the reader that the limit was passed
CHUNK_BYTES = 1 << 18
LOOKAHEAD_BYTES = 2048  # holds a separator and the next header's name

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+From (?!\s*:)([^\r\n]*)(\r\n?|\n)")
# What may follow "From ".
_PATCH = rb"[0-9a-f]{40,64} Mon Sep 17 00:00:00 2001"
_DATED = rb"[^\r\n]{0,320}?\b\d\d?:\d\d\b[^\r\n]{0,60}"
_ASCTIME = (
    rb"[^\r\n]{0,320}?(?i:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +"
    rb"(?:[A-Za-z]{3} +\d\d?|\d\d? +[A-Za-z]{3} +\d{4}) +\d\d?:\d\d[^\r\n]{0,60}"
)
_BARE = rb"[^\s]{0,320}[ \t]*"
_THEN_HEADER = rb"(?:\r\n?|\n)(?=>?From |[!-9;-~]{1,200}[ \t]*:)"
_ATTACHED_TYPE = re.compile(rb"(?i)\ncontent-type:\s*(?:message/|text/rfc822)")
_ESCAPED_FROM = re.compile(rb"([\r\n])>(>*From )")


def _separator_like(first_line: bytes, line_end: bytes) -> re.Pattern[bytes]:
    if re.match(_PATCH, first_line):
        form = _PATCH
    elif re.match(_ASCTIME, first_line):
        form = b"(?!" + _PATCH + b")" + _ASCTIME
    else:
        form = b"(?!" + _PATCH + b")(?:" + _DATED + b"|" + _BARE + b")"
    return re.compile(line_end[-1:] + b"From " + form + _THEN_HEADER)


def _is_attached_message(pending: bytearray, at: int, read: Callable[[int], bytes]) -> bool:
    """Whether the `From ` line at `at` opens a MIME part that holds a message. May read ahead."""
    _, dashes, part = pending[max(0, at - 400) : at].replace(b"\r", b"").rpartition(b"\n--")
    header, blank_line, content = part.partition(b"\n\n")
    if not (dashes and blank_line and not content and _ATTACHED_TYPE.search(header)):
        return False
    pending += read(max(0, KEPT_BYTES - len(pending)))
    # A bounce may be cut off here. Then its boundary is gone, or another message declares it anew.
    again = pending.find(header.partition(b"\n")[0].rstrip(), at)
    return again > 0 and pending[again - 3 : again] == b"\n--"


def _as_sent(stored: bytearray, line_end: bytes) -> bytes:
    """Undo what the mbox added: a blank line at the end, and `>` before `From `."""
    raw = bytes(stored)
    if len(raw) >= KEPT_BYTES:
        return raw
    if raw.endswith(line_end[-1:] + line_end):
        raw = raw[: -len(line_end)]
    return _ESCAPED_FROM.sub(rb"\1\2", raw) if b">From " in raw else raw


def read_whole(head: bytes, read: Callable[[int], bytes]) -> bytes:
    """The stream as one message, given its first CHUNK_BYTES."""
    return head + read(KEPT_BYTES - len(head)) if len(head) == CHUNK_BYTES else head


def split_messages(head: bytes, read: Callable[[int], bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield (number from 1, message) for an mbox, or (0, the bytes unchanged) for one message."""
    start = _START.match(head)
    if not start or (len(head) < CHUNK_BYTES and head.find(b"From ", start.end()) < 0):
        yield 0, read_whole(head, read)
        return
    line_end = start[2]
    separator = _separator_like(start[1], line_end)
    pending = bytearray(head[start.end() :])  # the current message and what has been read past it
    number = searched = 0
    ended = len(head) < CHUNK_BYTES
    while True:
        limit = len(pending) if ended else max(searched, len(pending) - LOOKAHEAD_BYTES)
        found = separator.search(pending, searched)
        if found and found.start() < limit:
            at = searched = found.start() + 1
            # Once the stream is known to be an mbox, its writer has escaped attached separators.
            if number or not _is_attached_message(pending, at, read):
                number += 1
                yield number, _as_sent(pending[: min(at, KEPT_BYTES)], line_end)
                del pending[: found.end()]
                searched = 0
        elif ended:
            break
        else:
            searched = min(limit, KEPT_BYTES + LOOKAHEAD_BYTES)
            del pending[searched:limit]
            chunk = read(CHUNK_BYTES)
            pending += chunk
            ended = not chunk
    del pending[KEPT_BYTES:]
    if number:
        yield number + 1, _as_sent(pending, line_end)
    else:
        yield 0, head[: start.end()] + pending
