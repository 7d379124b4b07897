import codecs
import sys

import pytest

from spamfilterd.mail import limits
from spamfilterd.mail.message import read_message
from spamfilterd.mail.sampling import sample
from tests.support.hostile import HOSTILE, MARKER, MORE_HOSTILE, SHARED_WORK

PASSED = {
    "100,000 nested multiparts": ["depth", "parts"],
    "100,000 nested messages": ["depth"],
    "100,000 parts": ["parts", "style"],
    "1,000,000 false boundaries": ["parts"],
    "100,000 headers": ["headers"],
    "200,000 nested tags": ["html", "style"],
    "200,000 misnested tags": ["html", "style"],
    "200,000 stray end tags": ["html", "style"],
    "200,000 distinct styles": ["html", "style"],
    "200,000 links": ["html", "style"],
    "20 MB of comment": ["style"],
    "20 MB of style sheet": ["style"],
    "20,000 elements of 100 classes": ["style"],
    "1 MB of style rules": ["style"],
    "20 MB of hidden text": ["style"],
    "20 MB of entities": ["style"],
    "20 MB of wide HTML": ["style"],
}


@pytest.mark.parametrize("name", HOSTILE)
def test_the_text_behind_any_padding_is_read_and_limits_are_named(name):
    message = read_message(HOSTILE[name](1))
    assert MARKER.decode() in message.text + message.doubtful_text
    assert len(message.text) < 60_000
    assert len(message.doubtful_text) <= 120_000
    assert sorted(message.limits) == PASSED.get(name, [])


def test_a_message_past_the_size_limit_is_read_up_to_it():
    message = read_message(b"Subject: a\n\nfirst" + b" " * limits.MAX_MESSAGE_BYTES + b"last")
    assert (message.text, message.limits) == ("first", ["size"])


def test_a_long_text_is_sampled_from_end_to_end():
    numbers = [int(word) for word in sample(" ".join(map(str, range(100_000)))).split()]
    assert numbers[:500] == list(range(500))
    assert {number // 12_500 for number in numbers} == set(range(8))
    assert numbers[-1] == 99_999


def test_blanks_between_words_take_nothing_from_the_sample():
    words = [f"w{number}" for number in range(600)]
    padded = (" \u200b\n" * 500).join(words)
    assert read_message(b"Subject: a\n\n" + padded.encode()).text.split() == words


def test_the_whole_text_has_none_of_the_samples_gaps():
    words = [f"w{number}" for number in range(8000)]
    message = read_message(b"Subject: a\n\n" + " ".join(words).encode())
    assert message.is_sampled
    assert message.whole_text.split() == words


def calls_to_read(raw):
    """Of functions, in Python and in C: a measure of work that no other load can change."""
    calls = 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        message = read_message(raw)
    finally:
        sys.setprofile(None)
    assert MARKER.decode() in message.text + message.doubtful_text
    return calls


@pytest.mark.parametrize("name", SHARED_WORK | MORE_HOSTILE)
def test_the_work_is_bounded_for_the_message_as_a_whole(name):
    assert calls_to_read((SHARED_WORK | MORE_HOSTILE)[name](1)) < 1_500_000


@pytest.mark.parametrize("charset", ["windows-1252", "iso-8859-3", "cp874", "utf-7", "utf-16"])
def test_bad_bytes_do_not_each_cost_a_call(charset):
    calls = 0

    def count(error):
        nonlocal calls
        calls += 1
        return codecs.replace_errors(error)

    part = b"--b\nContent-Type: text/plain; charset=%s\n\n" % charset.encode()
    raw = (
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        + (part + b"\x81\xa5\xdb\xdb" * 100_000 + b"\n") * 10
    )
    codecs.register_error("replace", count)
    try:
        read_message(raw)
    finally:
        codecs.register_error("replace", codecs.replace_errors)
    assert calls <= 1 << 20 if charset.startswith("utf") else calls == 0
