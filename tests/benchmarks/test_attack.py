import base64

import pytest

from benchmarks.accuracy.attack import padded
from spamfilterd.mail.message import read_message

PLAIN = "Content-Type: text/plain; charset=utf-8\n\nwin <cash> café\n".encode()
HTML = b"Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
HTML += base64.encodebytes("<html><body><p>win &lt;cash> café</p></body></html>".encode())


@pytest.mark.parametrize("raw", [PLAIN, HTML])
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("before", [False, True])
def test_the_words_are_added_where_asked_and_the_message_survives(raw, hidden, before):
    attacked = padded(raw, ["agenda", "lunch"], hidden, before)
    original, added = ["win", "<cash>", "café"], [] if hidden else ["agenda", "lunch"]
    assert b"agenda lunch" in attacked
    assert read_message(attacked).text.split() == (added + original if before else original + added)
