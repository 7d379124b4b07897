import base64
import quopri

import pytest

from spamfilterd.mail.identity import fingerprint

HEAD = (
    b'From: "Ada" <ada@example.org>\nDate: Thu, 1 Jan 2026 00:00:00 +0000\n'
    b"Subject: The plans\nMessage-ID: <1@example.org>\n"
)
TEXT = "Here are the plans.\nFrom the café.\n".encode()
PLAIN = HEAD + b"\n" + TEXT
NAMELESS = PLAIN.replace(b"Message-ID: <1@example.org>\n", b"")
FILE = b"cGxhbnMgaW4gYSBmaWxl"
MIXED = HEAD + (
    b'Content-Type: multipart/mixed;\n boundary="b"\n\npreamble\n'
    b"--b\nContent-Type: application/pdf; name=plans.pdf\nContent-Transfer-Encoding: base64\n\n"
    + FILE + b"\n--b\nContent-Type: text/html\n\n<p>See the file.</p>\n"
    b"--b\nContent-Type: text/plain\nContent-Disposition: attachment\n\n" + FILE +
    b"\n--b\nContent-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + FILE +
    b"\n--b\nContent-Type: message/rfc822\n\nSubject: inner\n\nAn attached message.\n--b--\n"
)  # fmt: skip


def test_fingerprints_never_change():
    """They are in users' stores. If this fails, `forget` no longer finds their mail."""
    assert [fingerprint(raw) for raw in (PLAIN, NAMELESS, MIXED, b"")] == [
        "3a0124395519f85e845a0be77a4e9400",
        "2cefecd8868ec053d493b18e5dbb8c1c",
        "4d9d393a69d2e40f921dcf537d7dbde2",
        "497f546b706911791cfeb343295dd7e3",
    ]


@pytest.mark.parametrize("raw", [PLAIN, NAMELESS, MIXED], ids=["plain", "nameless", "mixed"])
@pytest.mark.parametrize(
    "copy",
    [
        lambda raw: b"Return-Path: <a@b>\nReceived: by mx;\n\tnow\nX-Spam-Flag: YES\n" + raw,
        lambda raw: raw.replace(
            b"\nSubject: The", b"\nX-Rspamd-Score: 1\nStatus: RO\nSubject: The"
        ),
        lambda raw: raw.replace(b"Subject: The", b"Subject: ***SPAM*** The"),
        lambda raw: raw.replace(b"Subject: The", b"Subject: [Possible Spam 7.1]\n The"),
        lambda raw: raw.replace(b"Subject: The plans", b"Subject: =?utf-8?q?[SPAM]_The_plans?="),
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: raw.replace(b"\n", b"\r"),
        lambda raw: b"\xef\xbb\xbf\n" + raw + b"\n\n",
        lambda raw: b"From - Thu Jan  1 00:00:00 2026\n" + raw.replace(b"\nFrom ", b"\n>From "),
        lambda raw: raw.replace(FILE, b""),
    ],
)
def test_copies_agree(raw, copy):
    assert fingerprint(copy(raw)) == fingerprint(raw)


@pytest.mark.parametrize(
    ("name", "encode"),
    [(b"base64", base64.encodebytes), (b"Quoted-Printable", quopri.encodestring)],
)
def test_a_recoded_copy_agrees(name, encode):
    recoded = HEAD + b"Content-Transfer-Encoding: " + name + b"\n\n" + encode(TEXT)
    assert fingerprint(recoded) == fingerprint(PLAIN)


def test_a_file_that_only_a_forgiving_reader_finds_is_no_part_of_it():
    for raw in (MIXED.replace(b'boundary="b"', b""), MIXED.replace(b"\n--b", b"\n  --b")):
        assert fingerprint(raw.replace(FILE, b"")) == fingerprint(raw)


def test_different_messages_differ_even_with_one_message_id():
    long_text = PLAIN + b"All work and no play.\n" * 20_000
    mail = [
        PLAIN,
        PLAIN.replace(b"the plans", b"the plants"),
        PLAIN.replace(b"ada@", b"eve@"),
        PLAIN.replace(b"1 Jan", b"2 Jan"),
        NAMELESS,
        NAMELESS.replace(b"The plans", b"Other plans"),
        MIXED,
        MIXED.replace(b"plans.pdf", b"other.pdf"),
        MIXED.replace(b"<p>", b'<p><a href="https://evil.example">'),
        MIXED.replace(b"An attached", b"Another"),
        long_text,
        long_text[:200_000] + b"!" + long_text[200_000:],
    ]
    assert len(set(map(fingerprint, mail))) == len(mail)
