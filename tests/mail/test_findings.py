"""Inputs that fuzzing found to break reading."""

import pytest

from spamfilterd.mail.message import read_message

HTML = b"Content-Type: text/html\n\nkept "


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: text/plain; charset=iso-2022-jp-2\n\nkept \x1b.J\x1bN(I",
        HTML + b"<p style='color:rgba(0,0,0,0.00000000000000000001)'>a",
        HTML + b"<template><p style='unicode-bidi:bidi-override;opacity:.5'>a<a href=//a>b.com",
        HTML + b"<style>template:hover{display:block}</style><template><b>a</b></template>b",
    ],
)
def test_the_text_is_still_read(raw):
    assert "kept" in read_message(raw).text
