"""The addresses that a PDF links to. Its pages are not read.

A link is a /URI entry, in the open or inside a compressed object stream, so the file is searched
for those and not parsed. That also reads damaged files, as viewers do. Never raises. One message's
streams are inflated to at most MAX_INFLATED_BYTES.
"""

import re
import zlib

from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.limits import Budget

_STRING = rb"(?:\(((?>[^\\()]++|\\.|\([^\\()]{0,200}+\)){0,4000}+)|<([0-9A-Fa-f\s]{2,4000}+))"
# Any letter of a name may be written as # and its code.
_URI = re.compile(rb"/(?:U|#55)(?:R|#52)(?:I|#49)\s*+(?:%s|(\d{1,9}) 0 R)" % _STRING, re.DOTALL)
_STRING_OBJECT = re.compile(rb" 0 obj\s*+%s" % _STRING, re.DOTALL)
_OBJECT_NUMBER = re.compile(rb"\d*\Z")
_OBJECT_STREAM = re.compile(rb"/ObjStm")
_STREAM = re.compile(rb"stream\r?\n")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[nrt]|\r?\n|(.))", re.DOTALL)
_MAX_URL_BYTES = 1000
_CHUNK_BYTES = 4096


def read_pdf(data: bytes, budget: Budget) -> Contents:
    urls: list[str] = []
    references: set[bytes] = set()
    for objects in (data, *_object_streams(data, budget)):
        for entry in budget.each_step(_URI.finditer(objects)):
            if entry[3]:
                references.add(entry[3])
            else:
                urls.append(_text(entry, budget))
    for found in budget.each_step(_STRING_OBJECT.finditer(data) if references else ()):
        number = _OBJECT_NUMBER.search(data, max(0, found.start() - 9), found.start())
        if number and number[0] in references:
            urls.append(_text(found, budget))
    return Contents(urls=list(dict.fromkeys(urls)))


def _object_streams(data: bytes, budget: Budget) -> list[bytes]:
    pieces = []
    for mark in budget.each_step(_OBJECT_STREAM.finditer(data)):
        if not (stream := _STREAM.search(data, mark.end(), mark.end() + 1000)):
            continue
        inflater, inflated = zlib.decompressobj(), bytearray()
        for start in budget.each_step(range(stream.end(), len(data), _CHUNK_BYTES)):
            if budget.inflated_bytes <= 0:
                budget.note_passed("files")
            if inflater.eof or budget.inflated_bytes <= 0:
                break
            try:
                piece = inflater.decompress(
                    data[start : start + _CHUNK_BYTES], budget.inflated_bytes
                )
            except zlib.error:  # encrypted or damaged; it may have done much work first
                budget.inflated_bytes -= 16 * _CHUNK_BYTES
                break
            budget.inflated_bytes -= max(len(piece), _CHUNK_BYTES)
            inflated += piece
        pieces.append(bytes(inflated))
    return pieces


def _text(string: re.Match[bytes], budget: Budget) -> str:
    if string[2]:
        digits = b"".join(string[2].split())
        written = bytes.fromhex(digits[: len(digits) // 2 * 2].decode())
    else:
        written, escapes = _ESCAPE.subn(_unescape, (string[1] or b"")[:_MAX_URL_BYTES])
        budget.file_steps -= escapes // 8
    codec = "utf-16" if written.startswith(b"\xfe\xff") else "utf-8"
    return written[:_MAX_URL_BYTES].decode(codec, "replace")


def _unescape(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8) % 256]) if escape[1] else escape[2] or b""
