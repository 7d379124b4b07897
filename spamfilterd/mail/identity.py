"""How the ledger knows a message again, whichever copy of it comes.

A fingerprint covers the Message-ID, Date and From, the letters of the inline text parts, and the
types and names of the other parts. Copies agree although they differ in delivery headers, verdicts,
Subject tags, line ends, transfer encoding, or attachments that were cut out.

Fingerprints are stored, so this module is frozen: any change of a result needs a migration of the
store. That is why it walks the parts itself and shares no code with the reader, which is free to
change. Nothing is raised. The work is at most _MAX_DEPTH passes over the message.
"""

import hashlib
import re
from binascii import a2b_base64, a2b_qp
from collections.abc import Iterator
from itertools import islice
from mmap import mmap

_MAX_DEPTH = 20
_MAX_PIECES = 2000
_MAX_FIELD_BYTES = 4096
_BLANKS = b" \t\n\r\v\f"

_LEAD_IN = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?>>?From (?!\s*:).*\n)*+")
_HEADER_BLOCK = re.compile(rb"(?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?)*+")
_FIELD = re.compile(
    rb"(?im)^(message-id|date|from|subject|content-(?:type|disposition|transfer-encoding))"
    rb"[ \t]*+:(.*+(?>\n[ \t].*+)*+)"
)
_MEDIA_TYPE = re.compile(rb"[\w.+-]++\s*+/\s*+[\w.+-]++")
_BOUNDARY = re.compile(rb'(?i)\bboundary\s*+=\s*+(?:"([^"\n]++)|([^\s;"]++))')
_FILE_NAME = re.compile(rb'(?i)name[*\d]*+\s*+=\s*+("[^"]*+"|[^;]*+)')
_ENCODED_WORD = re.compile(rb"=\?[^?\s]*+\?([bBqQ])\?([^?]*+)\?=")
_SUBJECT_TAG = re.compile(
    rb"(?i)(?:\*{2,9}|[\[{(]) ?(?:\w{1,20} )?(?:spam|junk)[^\]})*]{0,20}(?:\*{2,9}|[\]})]):?"
    rb"|\A\s*spam:"
)
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/]", bytes([byte])))
_MBOX_QUOTE = re.compile(rb">>{0,20}From ")
# Where a more forgiving reader may find an attachment in what we take for text.
_POSSIBLE_ATTACHMENT = re.compile(
    rb"(?i)\ncontent-(?:type[ \t]*+:(?!\s*+(?:text|multipart)/)|disposition[ \t]*+:\s*+attachment)"
)


def fingerprint(raw: bytes | mmap) -> str:
    """32 hexadecimal digits."""
    data = raw[:]
    if b"\n" in data[:_MAX_FIELD_BYTES]:
        data = data.replace(b"\r\n", b"\n")
    else:  # perhaps saved with the old Mac line ends
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    digest, start = hashlib.sha256(), _end_of(_LEAD_IN, data, 0, len(data))
    for piece in islice(_pieces(data, start, len(data)), _MAX_PIECES):
        digest.update(hashlib.sha256(piece.translate(None, _BLANKS)).digest())
    return digest.hexdigest()[:32]


def _pieces(data: bytes, start: int, end: int, depth: int = 0) -> Iterator[bytes]:
    """What identifies the message or part between `start` and `end`."""
    body = _end_of(_HEADER_BLOCK, data, start, end)
    fields: dict[bytes, bytes] = {}
    for found in _FIELD.finditer(data, start, body):
        fields.setdefault(found[1].lower(), found[2][:_MAX_FIELD_BYTES])
    content_type = fields.get(b"content-type", b"")
    disposition = fields.get(b"content-disposition", b"")
    encoding = fields.get(b"content-transfer-encoding", b"").lower()
    named = _MEDIA_TYPE.search(content_type.partition(b";")[0])
    media_type = named[0].lower().translate(None, _BLANKS) if named else b"text/plain"
    names = b"".join(_FILE_NAME.findall(content_type + b";" + disposition)).replace(b'"', b"")
    yield b"\0".join([*_naming_fields(fields), media_type, names])

    is_encoded = b"base64" in encoding or b"quoted" in encoding
    if depth == _MAX_DEPTH:
        return
    if media_type in (b"message/rfc822", b"message/global") and not is_encoded:
        yield from _pieces(data, _end_of(_LEAD_IN, data, body, end), end, depth + 1)
    elif media_type.startswith(b"multipart/"):
        parts = list(islice(_parts(data, body, end, content_type), _MAX_PIECES))
        for part in parts:
            yield from _pieces(data, *part, depth + 1)
        if not parts:
            yield _text(data, body, end, b"")
    elif media_type.startswith(b"text/") and b"attachment" not in disposition.lower()[:20]:
        yield _text(data, body, end, encoding)


def _naming_fields(fields: dict[bytes, bytes]) -> list[bytes]:
    message_id = fields.get(b"message-id", b"").strip()
    # With a Message-ID the Subject is not needed, and a filter may have tagged it in any way.
    subject = b"" if message_id else _SUBJECT_TAG.sub(b"", _decoded(fields.get(b"subject", b"")))
    author = _decoded(fields.get(b"from", b"")).replace(b'"', b"").lower()
    return [message_id, fields.get(b"date", b""), author, subject]


def _parts(data: bytes, start: int, end: int, content_type: bytes) -> Iterator[tuple[int, int]]:
    """The ranges between delimiter lines. An unclosed last one runs to the end."""
    if not (declared := _BOUNDARY.search(content_type)):
        return
    boundary = re.escape((declared[1] or declared[2]).rstrip())
    opened = None
    for line in re.compile(rb"\n--%s(--)?[ \t\r]*+(?=\n|\Z)" % boundary).finditer(
        data, max(start - 1, 0), end
    ):
        if opened is not None:
            yield min(opened, line.start()), line.start()
            if line[1]:
                return
        if not line[1]:
            opened = line.end() + 1
    if opened is not None:
        yield min(opened, end), end


def _text(data: bytes, start: int, end: int, encoding: bytes) -> bytes:
    doubtful = _POSSIBLE_ATTACHMENT.search(data, max(start - 1, 0), end)
    text = data[start : doubtful.start() if doubtful else end]
    if b"base64" in encoding:
        text = _from_base64(text)
    elif b"quoted" in encoding:
        text = a2b_qp(text.rstrip())
    return _MBOX_QUOTE.sub(b"From ", text)


def _decoded(value: bytes) -> bytes:
    """A field with its encoded-words as bytes, in whatever charset they have."""
    return _ENCODED_WORD.sub(
        lambda word: _from_base64(word[2]) if word[1] in b"bB" else a2b_qp(word[2], header=True),
        value,
    )


def _from_base64(text: bytes) -> bytes:
    """Only well-formed input reaches the library, whose leniency differs between Pythons."""
    letters = text.translate(None, _NOT_BASE64)
    if len(letters) % 4 == 1:
        letters = letters[:-1]
    return a2b_base64(letters + b"=" * (-len(letters) % 4))


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int, end: int) -> int:
    found = pattern.match(data, start, end)
    return found.end() if found else start
