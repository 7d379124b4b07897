"""What holds for any message."""

import base64
import quopri

from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.mail.message import read_message
from spamfilterd.model.file import load_model, starter_path
from tests.support.reading import FRAGMENTS, check_reading

STARTER = load_model(starter_path())
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
lines = st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=60), max_size=8)
ENCODERS = {b"8bit": bytes, b"base64": base64.encodebytes, b"quoted-printable": quopri.encodestring}


@seeded
@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=8), max_size=60).map(b"".join))
def test_any_bytes_are_read_scored_and_explained(raw):
    check_reading(raw, STARTER)


@seeded
@given(lines, st.sampled_from([1, 300]), st.sampled_from([b"plain", b"html"]))
def test_how_a_message_is_stored_or_encoded_does_not_change_its_score(text, repeats, subtype):
    body = ("\n".join(["Hello", *text, ""]) * repeats).encode()
    head = b"From: A <a@example.org>\nSubject: two\n lines\nContent-Type: text/%s; charset=utf-8\n"
    scores = set()
    for name, encode in ENCODERS.items():
        raw = head % subtype + b"Content-Transfer-Encoding: %s\n\n%s" % (name, encode(body))
        for stored in (
            raw,
            raw.replace(b"\n", b"\r\n"),
            b"\xef\xbb\xbf" + raw,
            b"From a@example.org Thu Jan  1 00:00:00 2026\n" + raw + b"\n",
        ):
            scores.add(STARTER.score(read_message(stored)).points)
    assert len(scores) == 1
