"""What the property tests and the fuzzer share."""

import math

from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.message import read_message
from spamfilterd.mail.stripping import without_attachments

FRAGMENTS = [
    b"Subject:", b"From:", b"Date:", b"Received:", b"Message-ID:", b"Content-Type:",
    b"Content-Disposition: attachment\n", b"Content-Transfer-Encoding: base64\n",
    b"Content-Transfer-Encoding: quoted-printable\n", b"Content-Type: text/html\n\n", b"text/html",
    b"multipart/mixed", b"multipart/alternative", b"message/rfc822", b"; boundary=b", b"; charset=",
    b"; name*0*=", b"utf-7", b"utf-16", b"utf-32", b"iso-2022-jp", b"iso-2022-jp-2", b"iso-2022-kr",
    b"hz-gb-2312", b"gb2312", b"\n", b"\r\n", b"\n\n", b"\n--b\n", b"\n--b--\n", b" ",
    b"=?utf-7?q?", b"?=", b"+2AA-", b"\x1b$B", b"\x1b$)C", b"\x1bN", b"=C3", b"==", b"'", b'"',
    b"<table>", b"<tr>", b"<td>", b"</table>", b"<a href=", b"http://", b"</a>", b"<p ", b">",
    b"<font color=", b"<img alt=", b"<noscript>", b"<style>", b"</style>", b"<!--", b"-->",
    b' style="', b" class=a", b".a{", b"}", b"@media ", b"display:none;", b"color:", b"background:",
    b"font-size:", b"font:", b"opacity:", b"rgb(", b"hsla(", b"1,", b"50%", b")", b"#fff", b"0",
    b"=?utf-8?b?", b"@", b"em", b"!important", b"&#0;", b"&#xd800;", b"1 Jan 99999 00:00 +9999",
    b"Content-Type: application/pdf\n\n%PDF-", b"/URI(", b"/URI 1 0 R", b"1 0 obj(",
    b"/ObjStm stream\n", b"Content-Type: a/b\n\nPK\3\4", b"PK\1\2",
    b"Content-Type: a/b\n\n\x78\x9f\x3e\x22\1\0", b"LZFu", b"\1\3\x90\6\0", b"MELA", b"{\\rtf1",
    b"\\u-1?", b"Content-Type: text/calendar\n\n", b"\nSUMMARY:", b"\nbegin 644 a\n", b"\n`\nend",
    b"; format=flowed; delsp=yes", b"<!--[if mso]>", b"<base href=//", b"?url=http%3A%2F%2F",
    b"<details>", b"<summary>", b"<svg>", b"<template>", b"<bdo dir=rtl>", b"transform:scale(",
    b"overflow:hidden;", b"height:", b"text-indent:-9999px;", b"var(", b"1e9", b":not(", b":hover",
    b"[a=", b"{", b"(min-width:", b"<frameset>", b"<select>", b"xn--",
    *(text.encode() for text in ("\u200b", "\u202e", "р", "ᴀ", "\u0301", "ﷺ", "😀", "İ", "東")),
]  # fmt: skip


def findings(message):
    """All that features, rules and sender signs are made from."""
    left_out = ("raw", "limits")
    return {name: getattr(message, name) for name in message.__slots__ if name not in left_out}


def check_reading(raw, model):
    message = read_message(raw)
    assert message.text == " ".join(message.text.split())
    assert message.date is None or math.isfinite(message.date)
    points = model.score(message).points
    assert math.isclose(
        sum(item.points for item in model.score(message, detailed=True).evidence),
        points,
        abs_tol=1e-6,
    )
    assert isinstance(without_attachments(raw), bytes)
    assert fingerprint(raw)
