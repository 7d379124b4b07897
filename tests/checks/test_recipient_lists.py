import pytest

from spamfilterd.base.errors import SpamfilterError
from tests.support.scoring import decide, make_engine

ANN, BOB, OTHER = "ann@example.test", "bob@example.test", "carol@other.test"
ALLOW, BLOCK = {"allow": ["example.org unverified"]}, {"block": ["example.org"]}


def test_the_narrowest_list_with_a_match_decides():
    engine = make_engine({ANN: ALLOW, BOB: {"block": ["unrelated.example"]}, "example.test": BLOCK})
    rules = [decide(engine, 0, to).rule for to in (ANN, "Ann+x@example.test", BOB, OTHER)]
    assert rules == ["allow:example.org"] * 2 + ["block:example.org", "score"]
    assert not decide(make_engine({ANN: ALLOW}, block=("example.org",)), 9, ANN).spam


def test_one_recipients_list_does_not_act_on_anothers_copy():
    assert not decide(make_engine({ANN: BLOCK}), 0, ANN, BOB).spam
    assert decide(make_engine({ANN: BLOCK, BOB: BLOCK}), 0, ANN, BOB).spam
    engine = make_engine({ANN: ALLOW}, reject_score=15.0)
    shared = decide(engine, 20, ANN, BOB)
    assert (shared.action, shared.rule) == ("tag", "score,wanted")
    assert decide(engine, 20, BOB).action == "reject"


def test_a_mistake_is_named_with_its_place():
    with pytest.raises(SpamfilterError, match=r'recipients."ann@example.test": block: '):
        make_engine({ANN: {"block": ["*.exa mple"]}})
