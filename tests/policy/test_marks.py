from email.header import decode_header, make_header

import pytest

from spamfilterd.policy.decide import Verdict
from spamfilterd.policy.marks import plain_queue_id, tagged_subject, verdict_fields


def fields(score, limits=()):
    verdict = Verdict(score, 5.0, score >= 5, "accept", "score", ("WORDS",) if score >= 5 else ())
    return dict(verdict_fields(verdict, limits, "0123abcd", "mx.example.test"))


def test_spam():
    found = fields(7.26, ["size"])
    assert found["X-Spam-Status"].startswith(
        "Yes, score=7.3 required=5.0 tests=WORDS limits=size\n\t"
    )
    assert (found["X-Spam-Flag"], found["X-Spam"], found["X-Spam-Level"]) == ("YES", "Yes", "*" * 7)
    assert found["X-Spam-Checker-Version"].endswith(" on mx.example.test")
    assert fields(1000)["X-Spam-Level"] == "*" * 50


def test_ham_has_no_flag_and_nothing_that_contains_yes():
    found = fields(-3.0)
    assert set(found) == {"X-Spam-Status", "X-Spam-Level", "X-Spam-Checker-Version"}
    assert found["X-Spam-Status"].startswith("No, score=-3.0 required=5.0 tests=none")
    assert found["X-Spam-Level"] == ""
    assert "yes" not in str(found).lower()


@pytest.mark.parametrize(("score", "shown"), [(4.99, "4.9"), (5.0, "5.0"), (-0.01, "0.0")])
def test_rounding_never_contradicts_the_verdict(score, shown):
    assert f"score={shown} " in fields(score)["X-Spam-Status"]
    assert len(fields(score)["X-Spam-Level"]) == int(float(shown))


@pytest.mark.parametrize(
    ("subject", "charset", "text"),
    [
        (b"Hello", "", "Hello"),
        (b"=?utf-8?B?R3LDvMOfZQ==?=\r\n =?utf-8?Q?_dir?=", "", "Grüße dir"),
        ("Привет, мир! ".encode("koi8-r") * 3 + b".", "koi8-r", "Привет, мир! " * 3 + "."),
    ],
)
def test_a_tagged_subject_reads_as_before(subject, charset, text):
    tagged = tagged_subject("[SPAM]", subject, charset)
    assert tagged.isascii()
    assert "\r" not in tagged
    assert str(make_header(decode_header(tagged))) == f"[SPAM] {text}"


def test_subject_corner_cases():
    assert tagged_subject("[SPAM]", "Grüße".encode(), "") == "[SPAM] Grüße"
    assert tagged_subject("[SPAM] ", b"", "") == "[SPAM]"
    assert tagged_subject("[SPAM]", b"=?utf-8?Q?[SPAM]_again?=", "") is None
    assert tagged_subject("[SPAM]", b"a" * 989, "").startswith("[SPAM]\n a")


def test_a_queue_id_stays_one_word():
    assert plain_queue_id("4F2A\r\n250 ok%") == "4F2A250ok"
