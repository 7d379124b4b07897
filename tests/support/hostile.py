"""Messages built to exhaust a reader. Each takes a scale, 1 for full size, and ends in MARKER."""

import base64

from tests.support.costly_parts import COSTLY_PARTS, part
from tests.support.costly_parts import times as _times

MARKER = b"claim your prize"
_FROM = b"From: someone@example.org\nSubject: test\n"


def _typed(media_type, body):
    return _FROM + b"Content-Type: " + media_type + b"\n\n" + body


def _html(markup):
    return _typed(b"text/html", markup + b"\n<p>" + MARKER + b"\n")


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


def _nested(body, stem):
    level = b"Content-Type: multipart/mixed; boundary=%sN.\n\n--%sN.\n" % (stem, stem)
    return _FROM + _numbered(level, 39, 1) + b"\n" + body + b"\n" + MARKER


def _address_fields(piece, scale):
    names = (b"From", b"Reply-To", b"To", b"Cc", b"Sender", b"From", b"Authentication-Results")
    value = _times(piece, 60_000 / len(piece), scale)
    return b"".join(b"%s: %s\n" % (name, value) for name in names * 2)


def _text(body):
    return _FROM + b"\n" + body + b"\n" + MARKER


# These test the bounds that hold for a message as a whole.
SHARED_WORK = {
    f"20 MB of {name}": lambda s, make=make: _mixed(make(s) * 10)
    for name, make in COSTLY_PARTS.items()
}
_ENCODED_MESSAGE = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: quoted-printable\n\n"
MORE_HOSTILE = {
    "every costly part at once": lambda s: (
        _address_fields(b"a,", s) + _mixed(b"".join(make(s) for make in COSTLY_PARTS.values()))
    ),
    "address fields of brackets": lambda s: _address_fields(b"<(\\", s) + b"\n" + MARKER,
    "1 MB of parameters": lambda s: _typed(b"text/plain" + _times(b";a*1=(b)", 1.2e5, s), MARKER),
    "2,000 encoded names": lambda s: _mixed(
        _times(part(b"a/b; name=" + b"=?a?b?A=A=?=" * 35, b""), 1990, s)
    ),
    "dashes under 39 multiparts": lambda s: _nested(_times(b"-", 19e6, s), b"-" * 70),
    "30 nested encoded messages": lambda s: _ENCODED_MESSAGE * 30 + _text(_times(b"a ", 3e6, s)),
    "a long tag that is reopened": lambda s: _html(
        b"<p><b class='" + _times(b"a ", 4e5, s) + b"'>" + b"<p>a" * 9000
    ),
    "slow selectors": lambda s: _html(
        b"<style>" + _numbered(b"xN ~ i ~ i,[a*=bN] i{color:red}", 2000, s) + b"</style>"
        + (b"<div a=" + b"b" * 3000 + b">") * 400 + b"<i>a</i>" * 4000
    ),
    "2,400 doubtful styles": lambda s: _html(_numbered(b"<p style='opacity:.N'>a</p>", 2400, s)),
    "20 MB of styled letters": lambda s: _text(_times("ﷺа\u202eb\u0301 ".encode(), 1.5e6, s)),
    "20 MB of combining marks": lambda s: _text(_times("\u0301\u0316".encode(), 5e6, s)),
    "20 MB of links": lambda s: _text(_numbered("http://üN.example/?u=http://a ".encode(), 5e5, s)),
    "20 MB of invisible letters": lambda s: _text(b"a" + _times("\u200b ".encode(), 5e6, s)),
    "20 MB of empty comments": lambda s: _html(_times(b"<!---->", 2.8e6, s)),
    "20 MB for Outlook": lambda s: _html(b"<!--[if mso]>" + _times(b" href=a", 2.8e6, s) + b"-->"),
}  # fmt: skip
