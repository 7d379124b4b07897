"""Parts that each use up one of the bounds that a message's parts share. Each takes a scale."""

import base64
import struct

from tests.support.mime import mapi_property, pdf_of, tnef_of


def times(piece, count, scale):
    return piece * int(count * scale)


def part(media_type, body, encoding=b"8bit"):
    head = b"--b\nContent-Type: %s\nContent-Transfer-Encoding: %s\n\n" % (media_type, encoding)
    return head + body + b"\n"


def _file(content):
    return part(b"application/octet-stream", base64.encodebytes(content), b"base64")


def _rtf(scale):
    packed = times(b"\xff" + b"\x00\x0f" * 8, 7e4, scale)
    header = struct.pack("<II4sI", len(packed) + 12, 0, b"LZFu", 0)
    return tnef_of((0x9003, mapi_property(0x1009, 0x102, header + packed)))


_TEXT, _HTML = b"text/plain", b"text/html"
_ZIP_ENTRY = b"PK\1\2" + bytes(24) + b"\1\0" + bytes(16) + b"\xe9"
COSTLY_PARTS = {
    "padded base64": lambda s: part(_TEXT, times(b"A=" * 38 + b"\n", 2500, s), b"base64") * 9,
    "padded soft breaks": lambda s: part(_TEXT, times(b"= \n", 4e5, s), b"quoted-printable"),
    "multiparts of dashes": lambda s: times(part(b"multipart/mixed", b"-" * 4100), 190, s),
    "bad UTF-7": lambda s: part(_TEXT + b"; charset=utf-7", times(b"\xff", 2e4, s)) * 90,
    "flowed lines": lambda s: part(_TEXT + b"; format=flowed; delsp=yes", times(b" \n", 7e5, s)),
    "uuencoded files": lambda s: part(_TEXT, times(b"begin 644 a.htm\n#;VYE\n`\nend\n", 6e4, s)),
    "misplaced end tags": lambda s: part(
        _HTML, b"".join(times(tag, 3300, s) for tag in (b"<b>", b"<div>", b"</b>"))
    ),
    "bad entities": lambda s: part(_HTML, times(b"&a", 9e5, s)),
    "zip entries": lambda s: _file(b"PK\3\4" + times(_ZIP_ENTRY, 3e4, s)),
    "PDF bombs": lambda s: _file(pdf_of(compressed=times(b"/URI(" + b"\\1" * 999, 5000, s)) * 50),
    "TNEF attributes": lambda s: _file(tnef_of(*[(0x8010, b"a")] * int(1e5 * s))),
    "compressed RTF": lambda s: _file(_rtf(s)),
    "invitations": lambda s: part(b"text/calendar", times(b"\nSUMMARY:\\n\n a", 1e5, s)),
}
