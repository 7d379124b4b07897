"""Header blocks, encoded-words and MIME parameters. Never raises; linear in the bytes given."""

import re
from base64 import b64encode
from binascii import a2b_qp
from collections.abc import Callable
from functools import partial
from itertools import groupby
from mmap import mmap
from operator import itemgetter
from urllib.parse import unquote_to_bytes

from spamfilterd.mail.charsets import decode_text
from spamfilterd.mail.limits import MAX_FIELD_BYTES, MAX_HEADER_BYTES
from spamfilterd.mail.transfer import decode_base64

Buffer = bytes | mmap
Headers = list[tuple[bytes, bytes]]

_NAME = rb"[!-9;-~]++"
# A field goes on over indented lines, and over a MIME parameter whose indent was lost.
_VALUE = rb".*+(?>\n(?:[ \t]|(?i:boundary|charset)=).*+)*+"
_FIELD = re.compile(rb"(?m)^(%s)[ \t]*+:[ \t]*+(%s)" % (_NAME, _VALUE))
_LINE = rb"%s[ \t]*+:%s(?:\n|\Z)" % (_NAME, _VALUE)
# An MTA ends the message's header at a line that is no field. Clients read past one in a part.
_BLOCK = re.compile(rb"(?>%s)*+" % _LINE)
_PART_BLOCK = re.compile(rb"(?>%s|(?:[^\r\n].*+\n){1,3}?(?=(?i:content-t)))*+" % _LINE)
BLANK_LINE = re.compile(rb"\n\r?\n")
# What a file may hold ahead of the message: a BOM, blank lines and an mbox separator.
_LEAD_IN = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*\n(?=From |%s:))?(?>>?From (?!\s*:).*\n)*+" % _NAME)

_ENCODED_WORD = re.compile(rb"=\?([^?\s]*+)\?([bBqQ])\?([^?]*+(?>\?(?!=)[^?\s]*+){0,8}+)\?=")
_DECODERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"": bytes,
    b"b": decode_base64,
    b"q": partial(a2b_qp, header=True),
}
_FOLD = re.compile(rb"\r?\n[ \t]*")
_PARAMETER = re.compile(
    rb"""(?<![\w-])([\w-]++)(?:\*(\d{1,3}))?(\*)?\s*+=\s*+(?:"((?>[^"\\]++|\\.)*+)"?|([^;\r\n]*+))"""
)
_QUOTED_PAIR, _QUOTED_QUOTE = re.compile(rb"\\(.)"), re.compile(rb'\\(["\\.])')
_COMMENT = rb"\((?>[^()\\]++|\\.|\((?>[^()\\]++|\\.|\([^()]*+\))*+\))*+\)"
# Brackets inside a bare boundary or file name are part of it, as in `name=scan(1).pdf`.
_COMMENT_OR_VALUE = re.compile(
    rb"""("(?>[^"\\]++|\\.)*+"?|(?i:name|boundary)=[^\s;"(][^\s;]*+)|%s|(\(.*)""" % _COMMENT,
    re.DOTALL,
)
_TRAILING_COMMENT = re.compile(rb"\s(?:\(|[\w-]+=).*")


def message_start(raw: Buffer) -> int:
    """Where the first header field is."""
    return _match_end(_LEAD_IN, raw, 0, min(len(raw), MAX_FIELD_BYTES))


def split_headers(raw: Buffer) -> tuple[Headers, int]:
    """A message's fields, with lower-case names, and where its body starts."""
    return read_block(raw, message_start(raw), len(raw), MAX_HEADER_BYTES, in_part=False)


def read_block(raw: Buffer, start: int, end: int, room: int, in_part: bool) -> tuple[Headers, int]:
    """The fields in the first `room` bytes of the block at `start`, and where the body starts."""
    horizon = min(end, start + room)
    stop = _match_end(_PART_BLOCK if in_part else _BLOCK, raw, start, horizon)
    block = raw[start:stop].replace(b"\r\n", b"\n")  # so a fold is the same from any source
    fields = [(name.lower(), value.rstrip()) for name, value in _FIELD.findall(block)]
    if raw[stop : stop + 1] == b"\n":
        return fields, min(end, stop + 1)
    if raw[stop : stop + 2] == b"\r\n":
        return fields, min(end, stop + 2)
    if horizon < end and raw.find(b"\n", stop, horizon) < 0:  # cut off by `room`
        blank = BLANK_LINE.search(raw, max(start, stop - 1), end)
        return fields, blank.end() if blank else stop
    return fields, stop


def _match_end(pattern: re.Pattern[bytes], raw: Buffer, start: int, end: int) -> int:
    match = pattern.match(raw, start, end)
    return match.end() if match else start


def decode_header(value: bytes, body_charset: str = "") -> str:
    """A field's text, unfolded. Raw 8-bit text that is not UTF-8 is read in the body's charset."""
    value = value[:MAX_FIELD_BYTES]
    if b"\n" in value:
        value = _FOLD.sub(b" ", value)
    if b"=?" not in value:
        return decode_text(value, "", body_charset)
    pieces = _ENCODED_WORD.split(value)
    runs = [("", b"", pieces[0])]
    for index in range(1, len(pieces), 4):
        label, method, payload, following = pieces[index : index + 4]
        charset, method = label.partition(b"*")[0].decode("latin-1").lower(), method.lower()
        # Neighbours are joined before decoding, since a character may be cut between them.
        if runs[-1][:2] == (charset, method):
            earlier = runs.pop()[2]
            payload = earlier + (_missing_padding(earlier) if method == b"b" else b"") + payload
        runs.append((charset, method, payload))
        if following.strip():
            runs.append(("", b"", following))
    decoded = ((charset, _DECODERS[method](payload)) for charset, method, payload in runs)
    return "".join(
        decode_text(b"".join(data for _, data in run), charset, body_charset)
        for charset, run in groupby(decoded, itemgetter(0))
    )


def _missing_padding(base64: bytes) -> bytes:
    """None for a group that was cut short, whose spare bits are seldom all zero."""
    last = base64[len(base64) - len(base64.rpartition(b"=")[2]) % 4 :]
    return b"=" if last and b64encode(decode_base64(last)).startswith(last) else b""


def without_comments(value: bytes) -> bytes:
    """A Content-* field without what stands in round brackets."""
    if b"(" not in value:
        return value
    return _COMMENT_OR_VALUE.sub(lambda found: found[1] or found[2] or b" ", value).strip()


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a Content-* field, by lower-case name. RFC 2231 ones come as UTF-8."""
    found: dict[bytes, bytes] = {}
    sections: dict[bytes, list[tuple[int, bytes, bytes]]] = {}
    for name, number, encoded, quoted, bare in _PARAMETER.findall(value):
        text = quoted or bare.strip()
        if b"\\" in quoted:
            # Windows mailers write a file's path as it is, so there only a quote is escaped.
            is_boundary = name.lower() == b"boundary"
            text = (_QUOTED_PAIR if is_boundary else _QUOTED_QUOTE).sub(rb"\1", text)
        if b" " in text or b"\t" in text:
            text = _FOLD.sub(b" ", text) if quoted else _TRAILING_COMMENT.sub(b"", text).strip()
        if number or encoded:
            sections.setdefault(name.lower(), []).append((int(number or 0), encoded, text))
        else:
            found.setdefault(name.lower(), text)
    for name, parts in sections.items():
        found[name] = _join_sections(sorted(parts))
    return found


def _join_sections(sections: list[tuple[int, bytes, bytes]]) -> bytes:
    data = b"".join(unquote_to_bytes(text) if encoded else text for _, encoded, text in sections)
    if not sections[0][1] or data.count(b"'") < 2:
        return data
    charset, _language, data = data.split(b"'", 2)
    return decode_text(data, charset.decode("latin-1").lower()).encode(errors="replace")
