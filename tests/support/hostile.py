"""Messages built to exhaust a reader. Each takes a scale, 1 for full size, and ends in MARKER."""

import base64

MARKER = b"claim your prize"
_FROM = b"From: someone@example.org\nSubject: test\n"


def _typed(media_type, body):
    return _FROM + b"Content-Type: " + media_type + b"\n\n" + body


def _html(markup):
    return _typed(b"text/html", markup + b"\n<p>" + MARKER + b"\n")


def _times(piece, count, scale):
    return piece * int(count * scale)


def _numbered(piece, count, scale):
    return b"".join(piece.replace(b"N", b"%d" % n) for n in range(int(count * scale)))


def _mixed(parts):
    return _typed(b"multipart/mixed; boundary=b", parts + b"--b\n\n" + MARKER + b"\n--b--\n")


def _attachment(scale):
    content = base64.encodebytes(bytes(int(37.5e6 * scale)))
    head = b"--b\nContent-Type: application/zip\nContent-Transfer-Encoding: base64\n\n"
    return _mixed(head + content)


HOSTILE = {
    "50 MB of attachment": _attachment,
    "20 MB of text": lambda s: _FROM + b"\n" + _times(b"some words, again.\n", 1.05e6, s) + MARKER,
    "one 10 MB line": lambda s: _FROM + b"\n" + _times(b"x", 10e6, s) + b" " + MARKER,
    "100,000 nested multiparts": lambda s: (
        _FROM + _numbered(b"Content-Type: multipart/mixed; boundary=bN.\n\n--bN.\n", 1e5, s)
    ) + b"\n" + MARKER,
    "100,000 nested messages": lambda s: (
        _FROM + _times(b"Content-Type: message/rfc822\n\n", 1e5, s) + b"\n" + MARKER
    ),
    "100,000 parts": lambda s: _mixed(_times(b"--b\nContent-Type: text/html\n\n<p>a\n", 1e5, s)),
    "1,000,000 false boundaries": lambda s: _mixed(b"--b\n\n" + _times(b"--bx\n", 1e6, s)),
    "100,000 headers": lambda s: _FROM + _numbered(b"X-Padding-N: a\n", 1e5, s) + b"\n" + MARKER,
    "200,000 nested tags": lambda s: _html(_times(b"<div>\n", 2e5, s)),
    "200,000 misnested tags": lambda s: _html(_times(b"<b><i><p>a</b></i>\n", 4e4, s)),
    "200,000 stray end tags": lambda s: _html(_times(b"<b><table></b></a>\n", 5e4, s)),
    "200,000 distinct styles": lambda s: _html(
        _numbered(b"<p class=cN><font style='color:#N;font-size:1Npx'>a\n", 1e5, s)
    ),
    "200,000 attributes": lambda s: _html(b"<a " + _numbered(b"aN=1\n", 2e5, s) + b">"),
    "200,000 links": lambda s: _html(_numbered(b"<a href=//hN.example>w.example</a>\n", 2e5, s)),
    "20 MB of comment": lambda s: _html(b"<!--" + _times(b"- a\n", 5e6, s) + b"-->"),
    "20 MB of style sheet": lambda s: _html(
        b"<style>" + _times(b".a{color:red}\n", 1.4e6, s) + b"</style>"
    ),
    "1 MB of style rules": lambda s: _html(
        b"<style>" + _numbered(b"a b .cN,p{color:red}\n", 4e4, s) + b"</style>"
    ),
    "20,000 elements of 100 classes": lambda s: _html(
        b"<style>.a{color:red;font-size:9px;display:block}</style>"
        + _numbered(b"<p class='cN" + b" a" * 100 + b"'>\n", 2e4, s)
    ),
    "20 MB of hidden text": lambda s: _html(
        b"<div hidden>" + _times(b"some words\n", 1.8e6, s) + b"</div>"
    ),
    "20 MB of entities": lambda s: _html(_times(b"&nbsp;&zwnj;\n", 1.5e6, s)),
    "20 MB of blank lines": lambda s: _FROM + b"\n" + _times(b" \n", 1e7, s) + MARKER,
    "20 MB of bad bytes": lambda s: _typed(
        b"text/plain; charset=windows-1252", _times(b"\x81" * 99 + b"\n", 2e5, s) + MARKER
    ),
    "20 MB of wide HTML": lambda s: _html("😀".encode() + _times(b"some words\n", 1.8e6, s)),
}  # fmt: skip
