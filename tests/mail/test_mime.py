import base64

import pytest

from spamfilterd.mail.message import GTUBE, read_message
from spamfilterd.mail.stripping import without_attachments
from tests.support.mime import BASE64, HTML, PLAIN, QUOTED, alternatives, multipart

READINGS = {
    "unclosed": (multipart(b"\none", b"\ntwo", end=b""), "one two"),
    "unclosed inside": (
        multipart(multipart(b"\none", boundary=b"i", end=b""), b"\ntwo"),
        "one two",
    ),
    "epilogue": (multipart(b"\none") + b"unseen", "one"),
    "boundary in content": (multipart(b"\na --b\n--bc\n--b-- d\ne"), "a --b --bc --b-- d e"),
    "one boundary starts the other": (multipart(multipart(b"\none", boundary=b"b1")), "one"),
    "indented end in content": (multipart(b"\none\n --b--\ntwo"), "one --b-- two"),
    "indented image in content": (
        multipart(b"\none\n --b\nContent-Type: image/png\n\ntwo"),
        "one --b Content-Type: image/png two",
    ),
    "all indented": (multipart(b"\none", b"\ntwo").replace(b"\n--", b"\n  --"), "one two"),
    "one indented": (multipart(b"\none\n --b\n" + HTML + b"<b>two"), "one two"),
    "padded delimiter": (multipart(b"\none").replace(b"--b\n", b"--b \t\n"), "one"),
    "undeclared boundary": (multipart(HTML + b"<p>one").replace(b"; boundary=b", b""), "one"),
    "wrong boundary": (multipart(HTML + b"<p>one").replace(b"=b", b"=other"), "one"),
    "lost indent": (multipart(b"\none").replace(b"; boundary", b";\nboundary"), "one"),
    "odd folding": (b"Content-Type:\n\ttext/html\n ;\n charset=utf-8\n\n<b>one", "one"),
    "space before colon": (b"Content-Type : TEXT/HTML\n\n<b>one", "one"),
    "junk in a part's header": (multipart(b"X-A: a\njunk\n" + BASE64 + b"b25l"), "one"),
    "part without a blank line": (multipart(b"Content-Type: text/plain\none two"), "one two"),
    "no media type": (b"Content-Type: text\n\none", "one"),
    "base64 with junk": (BASE64 + b"b2!5l\nIH*R3 bw", "one two"),
    "base64 in padded runs": (BASE64 + b"b24=\nZSB0\ndw==\nbw==\n", "one two"),
    "base64 one letter over": (BASE64 + b"b25lX", "one"),
    "base64 with a footer": (BASE64 + b"b25lIA==\n\n-- \nlist footer", "one"),
    "bad quoted-printable": (QUOTED + b"o= \nn=\r\ne =ZZ t=77=6f =", "one =ZZ two"),
    "a bad part": (multipart(BASE64 + b"=====", b"\ntwo"), "two"),
    "html is shown": (alternatives(PLAIN + b"unseen", HTML + b"one"), "one"),
    "html is empty": (alternatives(PLAIN + b"one", HTML), "one"),
    "the last html": (alternatives(HTML + b"unseen", HTML + b"one"), "one"),
    "the last plain text": (alternatives(PLAIN + b"unseen", PLAIN + b"one"), "one"),
    "an alternative that no client shows": (
        alternatives(PLAIN + b"one", b"Content-Type: text/x-other\n\nunseen"),
        "one",
    ),
    "comments": (
        b"Content-Type: (a (b)) text/(c)html (charset=utf-16)\n"
        b"Content-Transfer-Encoding: (not quoted) base64\n\nPGI+b25l",
        "one",
    ),
    "a boundary in a comment": (
        multipart(b"\none").replace(b"; boundary", b" (boundary=c); boundary") + b"--c\n\nunseen",
        "one",
    ),
    "brackets in a boundary": (multipart(b"\none", boundary=b"a(b)c"), "one"),
    "a quoted pair": (multipart(b"\none", boundary=b'a"b').replace(b'=a"b', b'="\\a\\"b"'), "one"),
    "two types": (b"Content-Type: text/plain\n" + HTML + b"<b>one", "one"),
    "uuencode": (b"Content-Transfer-Encoding: uuencode\n\nbegin 644 a\n#;VYE\n`\nend\n", "one"),
    "prose that looks uuencoded": (b"\nbegin 644 a\none\nend", "begin 644 a one end"),
    "flowed": (b"Content-Type: text/plain; format=flowed\n\none \ntwo", "one two"),
    "flowed inside words": (
        b"Content-Type: text/plain; format=Flowed; DelSp=Yes\n\n> o \r\n> ne  \ntwo\n-- \nme",
        "> one two -- me",
    ),
    "a calendar comes last": (
        alternatives(PLAIN + b"unseen", HTML + b"one", b"Content-Type: text/calendar\n\nBEGIN"),
        "one",
    ),
    "related inside": (
        alternatives(PLAIN + b"unseen", multipart(HTML + b"one", kind=b"related", boundary=b"r")),
        "one",
    ),
    "digest": (multipart(b"\nSubject: one\n\ntwo", kind=b"digest"), "one two"),
    "encoded message": (
        b"Content-Type: message/rfc822\n" + BASE64 + base64.b64encode(HTML + b"<b>one"),
        "one",
    ),
    "old Mac line ends": (multipart(HTML + b"<b>one").replace(b"\n", b"\r"), "one"),
    "leading blank lines": (b"\n\n" + HTML + b"<b>one", "one"),
    "nothing": (b"", ""),
}


@pytest.mark.parametrize("name", READINGS)
def test_broken_mime_is_read_as_a_client_shows_it(name):
    raw, text = READINGS[name]
    message = read_message(raw)
    assert (message.text, message.limits) == (text, [])


WITH_FILES = b"Message-ID: <1@example.org>\nSubject: files\n" + multipart(
    b"Content-Type: application/pdf; name==?utf-8?q?Re=C3=A7u.pdf?=\n" + BASE64 + b"c2VjcmV0",
    b'Content-Disposition: attachment; filename="notes.txt"\n\nsecret',
    b"\nSee the files.",
)


def test_attachments_give_their_names_and_types_only():
    message = read_message(WITH_FILES)
    assert message.text == "See the files."
    assert message.attachments == [("application/pdf", "Reçu.pdf"), ("text/plain", "notes.txt")]


def test_stripping_removes_their_content_and_nothing_that_is_read():
    stripped = without_attachments(WITH_FILES)
    assert b"secret" not in stripped
    assert b"c2VjcmV0" not in stripped
    before, after = read_message(WITH_FILES), read_message(stripped)
    assert (after.text, after.attachments) == (before.text, before.attachments)


def test_gtube_is_found_outside_the_sample():
    filler = b"Some words, again. " * 50_000
    assert read_message(PLAIN + filler + GTUBE.encode() + b" " + filler * 2).gtube


@pytest.mark.parametrize("tag", ["***SPAM*** ", "[SPAM] ", "[Possible Spam] ", "{Spam?} "])
def test_a_filters_subject_tag_is_dropped(tag):
    assert (
        read_message(f"Subject: Re: {tag}spam filters\n\n".encode()).subject == "Re: spam filters"
    )


@pytest.mark.parametrize("size", range(65_490, 65_520))
def test_a_delimiter_is_found_at_any_distance(size):
    attachment = b"Content-Type: image/png\n\n" + b"A" * size
    assert read_message(multipart(attachment, b"\none", boundary=b"a-b-c-d")).text == "one"
