"""Undo what an earlier filter did to stored mail, so that we learn the mail and not the filter.

Any bytes are accepted and nothing is raised. Time is linear; at most MAX_WRAPPERS are removed.
"""

import re

from spamfilterd.mail.headers import BLANK_LINE
from spamfilterd.mail.subject_tags import SUBJECT_TAG

MAX_WRAPPERS = 4  # a message can pass several SpamAssassins

_MIXED = re.compile(rb'(?im)^content-type:\s*multipart/mixed;\s*boundary\s*=\s*"?([^"\r\n;]+)')
_ORIGINAL = re.compile(
    rb"(?im)^content-type:\s*(?:message/rfc822|text/plain);\s*x-spam-type=\"?original"
    rb"|^content-description:\s*original message before SpamAssassin"
)
_SUBJECT = re.compile(rb"(?im)^subject:([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)")
_PREVIOUS_SUBJECT = re.compile(rb"(?im)^x-spam-prev-subject:([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)")
_TRASHED_FLAG = re.compile(r"/cur/[^/]*:2,[A-Z]*T[A-Za-z]*$")
_MOZILLA_STATUS = re.compile(rb"(?:X-[\w-]+:.*\n){0,2}?X-Mozilla-Status: [0-9a-f]{3}[89a-f]\r?\n")
_FOLDER_DATA = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"


def is_leftover(source: str, raw: bytes) -> bool:
    """Whether a mail client would not show this: it is deleted, or a server's own placeholder.

    Spam that was moved to Junk can stay in the inbox like this until that is compacted.
    """
    if not source.rpartition(":")[2].isdigit():  # not in an mbox
        return _TRASHED_FLAG.search("/" + source) is not None
    return _MOZILLA_STATUS.match(raw) is not None or _FOLDER_DATA in raw[: _header_length(raw)]


def as_received(raw: bytes) -> bytes:
    """The message out of SpamAssassin's report, and with no filter's tag in its Subject."""
    for _ in range(MAX_WRAPPERS):
        original = _wrapped_original(raw)
        if not original:
            break
        raw = original
    return _untagged(raw)


def _header_length(raw: bytes) -> int:
    end = BLANK_LINE.search(raw)
    return end.end() if end else len(raw)


def _wrapped_original(raw: bytes) -> bytes | None:
    """A report has exactly two parts: its text, then the original, marked as such."""
    mixed = _MIXED.search(raw, 0, _header_length(raw))
    if not mixed:
        return None
    pieces = raw.split(b"\n--" + mixed[1].rstrip(), 3)
    if len(pieces) < 3 or (len(pieces) == 4 and not pieces[3].startswith(b"--")):
        return None
    body_at = _header_length(pieces[2])
    if not _ORIGINAL.search(pieces[2], 0, body_at):
        return None
    return pieces[2][body_at:].removesuffix(b"\r")


def _untagged(raw: bytes) -> bytes:
    length = _header_length(raw)
    subject = _SUBJECT.search(raw, 0, length)
    if not subject:
        return raw
    previous = _PREVIOUS_SUBJECT.search(raw, 0, length)
    # SpamAssassin keeps the old Subject, which undoes a tag of any wording.
    if previous and subject[1].rstrip().endswith(previous[1].strip()):
        untagged = previous[1]
    else:
        untagged = SUBJECT_TAG.sub("", subject[1].decode("latin-1")).encode("latin-1")
    return raw[: subject.start(1)] + untagged + raw[subject.end(1) :]
