from math import log

import numpy as np
import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mail.message import read_message
from spamfilterd.model.file import dump_model, parse_model
from spamfilterd.training.classic.bayes import _discounted
from spamfilterd.training.classic.fit import ClassicOptions, train_classic
from tests.support.labelled_mail import invented

TINY = [(b"\na a b", False), (b"\na c", False), (b"\nb d d", True)]
MAIL = [(invented(number, spam), spam) for number in range(30) for spam in (False, True)]


def points(model, raw):
    return parse_model(dump_model(model)).score(read_message(raw)).points


def test_add_one_bayes_by_hand():
    # Four types; five ham and three spam tokens. "new" is unseen, and "d" counts twice.
    spam = log(1 / 3) + log(1 / 7) + 2 * log(3 / 7)
    ham = log(2 / 3) + log(4 / 9) + 2 * log(1 / 9)
    model = train_classic("classic-nb", TINY)
    assert points(model, b"\na d d new") == pytest.approx(5 + spam - ham, abs=1e-5)
    assert (model.info.details["tokens"], model.info.details["types"]) == ({"ham": 5, "spam": 3}, 4)


def test_equal_posteriors_are_ham():
    assert 4.999 < points(train_classic("classic-nb", TINY[1:]), b"\nnew") < 5


def test_unseen_words_weigh_like_words_seen_once():
    model = train_classic("classic-nb", TINY, ClassicOptions(unseen_words="singletons"))
    shift = points(model, b"\na new") - points(model, b"\na")
    assert shift == pytest.approx(log((1 / 5) / (2 / 7)))


def test_discounting_leaves_a_distribution():
    # Two words are seen once and one twice, so the discount is 3/7, and 4 x 3/7 is shared out.
    counts = np.array([6.0, 2, 1, 1, 0])
    expected = (np.maximum(counts - 3 / 7, 0) + 4 * 3 / 7 / 5) / 10
    assert _discounted(counts) == pytest.approx(expected)
    assert expected.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("algorithm", "smoothing", "searched"),
    [
        ("classic-nb", "lidstone", "alpha"),
        ("classic-nb", "absolute-discount", None),
        ("classic-svm", "add-one", "C"),
    ],
)
def test_each_variant_separates_new_mail(algorithm, smoothing, searched):
    model = train_classic(algorithm, MAIL, ClassicOptions(smoothing))
    assert points(model, invented(99, False)) < 5 < points(model, invented(99, True))
    assert model.info.details.get("search", {}).get("parameter") == searched


def test_the_svm_keeps_a_thousand_stems_and_sees_only_their_presence():
    letters = "bcdfghjklmnp"
    rare = " ".join(f"{a}{b}{c}x" for a in letters for b in letters for c in letters).encode()
    model = train_classic("classic-svm", [*MAIL, (b"\n" + rare, False)])
    assert model.slots == 1000 + 1  # and one for every other word
    assert (
        points(model, b"\ncasino casino casino")
        == points(model, b"\ncasino")
        > points(model, b"\n.")
    )
    held = model.info.details["classic_held_out"]
    assert held["missed"] + held["spam_right"] == 6


def test_odd_tokens_survive_the_model_file():
    odd = "\n\0 \x1c! \x85? \u2028 \ufeff 猫".encode()
    model = train_classic("classic-nb", [(odd, True), (b"\nplain", False)])
    assert points(model, odd) == model.score(read_message(odd)).points > 5


@pytest.mark.parametrize(
    ("algorithm", "mail", "cause"),
    [
        ("classic-nb", TINY[:2], "both ham and spam"),
        ("classic-svm", TINY, "at least 5"),
        ("classic-svm", [(b"Subject: x\n", spam) for _, spam in MAIL], "only the body"),
    ],
)
def test_too_little_mail(algorithm, mail, cause):
    with pytest.raises(SpamfilterError, match=cause):
        train_classic(algorithm, mail)
