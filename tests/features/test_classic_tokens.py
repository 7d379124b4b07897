import pytest

from spamfilterd.features.classic import stem_tokens, wordpunct_tokens
from tests.support.labelled_mail import SEPARATOR


@pytest.mark.parametrize("lead_in", [b"", SEPARATOR, b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_wordpunct_reads_the_literal_subject_line_and_the_body(lead_in, line_end):
    raw = lead_in + b"To: a@example.org\nSubject: Big\n =?x?=\nX-Y: z\n\nIt's $3.88!! caf\xe9\n"
    expected = "Subject : Big =? x ?= It ' s $ 3 . 88 !! caf \ufffd"
    assert " ".join(wordpunct_tokens(raw.replace(b"\n", line_end))) == expected


def test_a_body_may_follow_the_subject_with_no_blank_line():
    assert " ".join(wordpunct_tokens(b"Subject: re\r\nhi :\r\nyes")) == "Subject : re hi : yes"


def test_stems_of_the_body_with_fixed_words():
    raw = b"Subject: dropped\n\n<b>Running</b> offers: $25 at http://x.example/1 or a@b.example "
    assert (
        " ".join(stem_tokens(raw + b"z" * 100))
        == "run offer dollar number at httpaddr or emailaddr"
    )
