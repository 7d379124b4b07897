import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.mailboxes import mbox
from tests.support.labelled_mail import SEPARATOR, as_mbox

FIRST, SECOND = b"Subject: one\n\nfirst\n\nFrom here on\n", b"Subject: two\n\nsecond\n"


def split(data):
    stream = io.BytesIO(data)
    return list(mbox.split_messages(stream.read(mbox.CHUNK_BYTES), stream.read))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("lead_in", [b"", b"\xef\xbb\xbf", b"\n\n"])
def test_an_mbox_gives_back_its_messages(line_end, lead_in):
    data = (lead_in + as_mbox([FIRST, SECOND])).replace(b"\n", line_end)
    first, second = (raw.replace(b"\n", line_end) for raw in (FIRST, SECOND))
    assert split(data) == [(1, first), (2, second)]


@pytest.mark.parametrize(
    "separator",
    [
        b"From - Mon Mar 02 09:15:00 2026",
        b"From 1790000000000000000@xxx Tue Feb 03 10:00:00 +0000 2026",
        b'From "two words"@example.org  Sat Jan  3 01:05 CET 2026',
        b"From a@example.org Mon, 2 Mar 2026 09:15:00 +0100",
        b"From a@example.org 2026-03-02 09:15:00",
        b"From MAILER-DAEMON",
        b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001",
    ],
)
def test_separators_as_programs_write_them(separator):
    data = as_mbox([FIRST, SECOND]).replace(SEPARATOR, separator + b"\n")
    assert split(data) == [(1, FIRST), (2, SECOND)]


@pytest.mark.parametrize(
    "body",
    [
        b"From now on\nNote: nothing\n",
        b"From 9:30 to 11:00\nRoom: 4\n",
        b"From bob@example.org\nSent: Monday\n",
        SEPARATOR + b"is how a separator looks\n",
        b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\nFrom: Dev <dev@example.org>\n",
        b"--b0\nContent-Type: message/rfc822\n\n" + SEPARATOR + b"Subject: inner\n\nx\n--b0--\n",
    ],
)
def test_from_lines_in_a_single_message_do_not_split_it(body):
    raw = SEPARATOR + b"Subject: one\n\nHello\n\n" + body
    assert split(raw) == [(0, raw)]


@pytest.mark.parametrize("order", ["cf", "fcf", "ccf"])
def test_a_bounce_cut_off_at_its_attachment_does_not_swallow_the_next_message(order):
    cut = b"Content-Type: multipart/report; boundary=b0\n\n--b0\nContent-Type: message/rfc822\n"
    messages = [cut if letter == "c" else FIRST for letter in order]
    assert split(as_mbox(messages)) == list(enumerate(messages, 1))


def test_only_a_stream_that_starts_with_a_separator_is_an_mbox():
    raw = FIRST + b"\n" + as_mbox([SECOND])
    assert split(raw) == [(0, raw)]


def test_concatenated_files_need_no_blank_line():
    assert split(SEPARATOR + FIRST + SEPARATOR + SECOND) == [(1, FIRST), (2, SECOND)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(0, 9000), min_size=2, max_size=5), st.integers(100, 5000))
def test_chunk_edges_change_nothing(sizes, chunk):
    messages = [b"Subject: x\n\n" + (b"From me\n" * size)[:size] + b".\n" for size in sizes]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mbox, "CHUNK_BYTES", chunk)
        assert [raw for _, raw in split(as_mbox(messages))] == messages


def test_an_oversized_message_is_cut_and_its_neighbours_are_whole(monkeypatch):
    monkeypatch.setattr(mbox, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(mbox, "KEPT_BYTES", 5001)
    huge = b"Subject: big\n\n" + b"x" * 100_000 + b"\n"
    found = [raw for _, raw in split(as_mbox([FIRST, huge, SECOND, huge]))]
    assert found == [FIRST, huge[:5001], SECOND, huge[:5001]]
    assert split(huge) == [(0, huge[:5001])]
