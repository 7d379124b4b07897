"""Attached files, parts that only some clients show, and what the ledger keeps of them."""

import base64
import binascii
import quopri
from pathlib import Path

import compressed_rtf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.message import read_message
from spamfilterd.mail.mime import MimeTree
from spamfilterd.mail.stripping import without_attachments
from tests.support.mime import (
    BASE64,
    HTML,
    PLAIN,
    QUOTED,
    alternatives,
    attached,
    mapi_property,
    multipart,
    pdf_of,
    signed_in_pieces,
    tnef_of,
    zip_of,
)
from tests.support.reading import findings

BODY = PLAIN + b"Hello"
PAGE = b'<p>Sign in<a href="https://evil.test/"></a><p hidden>decoy'
RTF = (
    rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}{\*\generator X;}S\'69gn\par \u105?n"
    rb'{\field{\*\fldinst{HYPERLINK "https://evil.test/"}}}}'
)
INVITATION = (
    b'BEGIN:VEVENT\r\nUID:decoy\r\nSUMMARY;X="a:b":Si\r\n gn\r\nDESCRIPTION:\\nin\r\n'
    b"URL:https://evil.test/\r\nEND:VEVENT\r\n"
)
TNEF = b"application/ms-tnef"


def uuencoded(name, content):
    lines = (
        binascii.b2a_uu(content[n : n + 45], backtick=True) for n in range(0, len(content), 45)
    )
    return b"\nbegin 644 %s\n%s`\nend\n" % (name, b"".join(lines))


def tnef_body(name, value):
    return attached(b"winmail.dat", tnef_of((0x9003, mapi_property(name, 0x102, value))), TNEF)


PITCHES = {
    "html": attached(b"a.html", PAGE, b"text/html"),
    "html by its name": attached(b"=?utf-8?q?a.SHTM=4C?=", PAGE),
    "html that sends the browser on": attached(
        b"a.htm", b"Sign in<script>window.location.href = 'https://evil.test/'</script>"
    ),
    "svg": attached(
        b"a.svg",
        b'<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg">'
        b'<a href="https://evil.test/"><text>Sign</text><text>in</text></a></svg>',
        b"image/svg+xml",
    ),
    "invitation": b"Content-Type: text/calendar\n\n" + INVITATION,
    "attached invitation": attached(b"invite.ics", INVITATION),
    "tnef with html": tnef_body(0x1013, PAGE),
    "tnef with rtf": tnef_body(0x1009, compressed_rtf.compress(RTF)),
    "uuencoded page": PLAIN + uuencoded(b"a.html", PAGE),
}
LINKS = {
    "plain": pdf_of(b"<</S/URI/URI (https://evil.test/a\\(b\\))>>"),
    "escaped": pdf_of(b"<</#55RI(https://\\145vil.te\\\nst/)>>"),
    "hexadecimal": pdf_of(b"<</URI<%s>>>" % b"https://evil.test/".hex().encode()),
    "indirect": pdf_of(b"<</URI 12 0 R>>\n2 0 obj(//no.test)\n12 0 obj (https://evil.test/)"),
    "compressed": pdf_of(compressed=b"<</URI(https://evil.test/)>>"),
}
LONG_NAME = mapi_property(0x3707, 0x1F, "Überweisung.pdf.exe\0".encode("utf-16-le"))
NAMES = {
    "zip": attached(b"a.zip", zip_of("in/", "in/Überweisung.pdf.exe")),
    "zip under another name": attached(b"a.jpg", zip_of("Überweisung.pdf.exe"), b"image/jpeg"),
    "tnef": attached(
        b"winmail.dat",
        tnef_of(
            (0x9002, b""), (0x8010, b"BERWEI~1.EXE\0"), (0x800F, b"secret"), (0x9005, LONG_NAME)
        ),
    ),
    "uuencode": PLAIN + uuencoded("Überweisung.pdf.exe".encode(), bytes(100)),
}


@pytest.mark.parametrize("name", PITCHES)
def test_a_pitch_in_an_attached_file_is_doubtful_and_its_links_count(name):
    message = read_message(multipart(BODY, PITCHES[name]))
    assert (message.text, message.doubtful_text) == ("Hello", "Sign in")
    assert (message.link_hosts, message.tricks) == (["evil.test"], [])


@pytest.mark.parametrize("name", LINKS)
def test_the_links_of_a_pdf_are_read(name):
    assert read_message(attached(b"a.pdf", LINKS[name])).link_hosts == ["evil.test"]


@pytest.mark.parametrize("name", NAMES)
def test_the_names_inside_a_file_are_read(name):
    message = read_message(multipart(BODY, NAMES[name]))
    inner = [name for kind, name in message.attachments if kind.startswith("inside ")]
    assert (message.text, inner) == ("Hello", ["Überweisung.pdf.exe"])


def test_a_documents_inner_files_are_not_listed():
    assert len(read_message(attached(b"a.docx", zip_of("word/document.xml"))).attachments) == 1


def test_a_name_keeps_its_true_ending():
    for name in ("invoice\u202efdp.exe", "invoice" + " ." * 1000 + "exe"):
        assert read_message(attached(name.encode(), b"")).attachments[0][1].endswith(".exe")


def test_signed_mail_is_read_like_any_other():
    message = read_message(signed_in_pieces(multipart(HTML + PAGE, NAMES["zip"]), size=7))
    assert (message.text, message.link_hosts) == ("Sign in", ["evil.test"])
    assert [name for _, name in message.attachments] == [
        "smime.p7m",
        "a.zip",
        "Überweisung.pdf.exe",
    ]


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"Content-Disposition: attachment\n\nmaybe", ""),
        (multipart(PLAIN + b" \n", attached(b"a.txt", b"maybe", b"text/plain")), ""),
        (alternatives(HTML + b"one", PLAIN + b"maybe"), "one"),
        (alternatives(b"Content-Type: text/x-amp-html\n\n<p>maybe", HTML + b"one"), "one"),
        (b"Subject: first\nSubject: maybe\n\none", "one"),
        (b"Content-Transfer-Encoding: 7bit\n" + BASE64 + b"bWF5YmU=", "bWF5YmU="),
        (b"Content-Type: multipart/x; boundary=c\n" + multipart(b"\nmaybe") + b"--c\n\none", "one"),
    ],
)  # fmt: skip
def test_what_clients_differ_on_is_doubtful(raw, text):
    message = read_message(raw)
    assert (message.text, message.doubtful_text) == (text, "maybe")


MESSAGE = b"Content-Type: message/rfc822\n"
LEAVES = [
    BODY,
    HTML + PAGE,
    attached(b"notes.bin", b"secret"),
    *PITCHES.values(),
    *NAMES.values(),
    *(attached(b"a.pdf", pdf) for pdf in LINKS.values()),
]
WRAPPERS = [
    lambda parts, boundary: multipart(*parts, boundary=boundary),
    lambda parts, boundary: multipart(*parts, boundary=boundary, kind=b"alternative"),
    lambda parts, _: MESSAGE + b"\nSubject: inner\n" + parts[0],
    lambda parts, _: MESSAGE + BASE64 + base64.encodebytes(b"Subject: inner\n" + parts[0]),
    lambda parts, _: MESSAGE + QUOTED + quopri.encodestring(parts[0]),
    lambda parts, _: signed_in_pieces(parts[0]),
]
messages = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda wrap, parts: wrap(parts, b"b%d." % sum(map(len, parts))),
        st.sampled_from(WRAPPERS),
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(messages, st.sampled_from([b"\n", b"\r\n"]))
def test_a_stored_message_is_read_like_the_original_and_holds_no_file(raw, line_end):
    raw = raw.replace(b"\n", line_end)
    stored = without_attachments(raw)
    assert findings(read_message(stored)) == findings(read_message(raw))
    assert fingerprint(stored) == fingerprint(raw)
    assert findings(read_message(without_attachments(stored))) == findings(read_message(raw))
    assert not holds_secret(stored)


def holds_secret(raw):
    tree = MimeTree(raw)
    return any(b"secret" in part.content(tree.budget) for part in tree.attachments)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("cases").glob("*.eml")), ids=lambda path: path.stem
)
def test_each_case_is_stored_as_it_is_read(path):
    raw = path.read_bytes()
    assert findings(read_message(without_attachments(raw))) == findings(read_message(raw))
