from pathlib import Path

import pytest

from spamfilterd.settings.address import parse_address


@pytest.mark.parametrize(
    ("text", "usual"),
    [
        ("unix:/run/a.sock", "unix:/run/a.sock"),
        ("local:a.sock", "unix:/etc/a.sock"),
        ("inet:127.0.0.1:25", "inet:127.0.0.1:25"),
        ("INET:localhost:25", "inet:localhost:25"),
        ("inet:25@127.0.0.1", "inet:127.0.0.1:25"),
        ("inet6:25@::1", "inet:[::1]:25"),
        ("[::1]:25", "inet:[::1]:25"),
    ],
)
def test_spellings(text, usual):
    assert str(parse_address(text, Path("/etc"))) == usual


@pytest.mark.parametrize(
    "text", ["", "25", "inet:25", "inet::25", "unix:", "host:0", "host:70000", "unix:/" + "a" * 200]
)
def test_what_is_no_address_is_refused(text):
    with pytest.raises(ValueError, match=r"neither|too long"):
        parse_address(text)
