"""Inputs that fuzzing found to break reading."""

import pytest

from spamfilterd.mail.message import read_message


@pytest.mark.parametrize(
    "raw", [b"Content-Type: text/plain; charset=iso-2022-jp-2\n\nkept \x1b.J\x1bN(I"]
)
def test_the_text_is_still_read(raw):
    assert "kept" in read_message(raw).text
