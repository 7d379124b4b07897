"""What rules do to the score and the verdict, and the safeguards that they obey."""

import msgspec
import pytest

from spamfilterd.policy.marks import verdict_fields
from spamfilterd.settings.rules import RuleSettings
from tests.support.scoring import decide, make_engine

ANN, BOB = "ann@example.test", "bob@example.test"


def engine(*rules, **settings):
    tables = [{"name": f"R{number}", "subject": "hello", **one} for number, one in enumerate(rules)]
    return make_engine(rules=msgspec.convert(tables, tuple[RuleSettings, ...]), **settings)


def outcome(*arguments, **fields):
    verdict = decide(*arguments, **fields)
    assert verdict.spam == (verdict.score >= verdict.required)
    return verdict.action, verdict.rule


def test_points_add_up_and_show_by_name_even_on_ham():
    rules = engine({"points": 3}, {"points": -0.5}, {"points": 0}, reject_score=15.0)
    verdict = decide(rules, -10)
    assert (verdict.score, verdict.tests) == (-7.5, ("R0", "R1", "R2"))
    assert outcome(rules, 13) == ("reject", "score")


@pytest.mark.parametrize("action", ["accept", "tag", "quarantine", "reject"])
@pytest.mark.parametrize(
    "settings", [{}, {"allow": ("192.0.2.1",)}, {"block": ("192.0.2.1",)}, {"tag_score": -200.0}]
)
def test_the_first_action_decides_whatever_the_score_and_the_lists(action, settings):
    rules = engine({"action": action}, {"action": "accept"}, {"action": "reject"}, **settings)
    for points in (-30.1, 30.1):
        assert (
            outcome(rules, points) == outcome(rules, points, stand_in=True) == (action, "rule:R0")
        )


def test_a_rule_neither_softens_the_score_nor_lifts_it_into_a_band():
    rules = engine({"action": "tag"}, quarantine_score=5.0, reject_score=15.0)
    assert outcome(rules, 20) == ("reject", "score")
    assert outcome(rules, 0) == ("tag", "rule:R0")
    holding = engine({"action": "quarantine"}, reject_score=15.0)
    assert outcome(holding, 20) == ("reject", "rule:R0,score")


def test_a_reject_obeys_the_safeguards():
    settings = {"trusted_relays": ("192.0.2.25",), "recipients": {BOB: {"exempt": True}}}
    rules = engine({"action": "reject"}, outbound_action="reject", **settings)
    assert outcome(rules, 0, "postmaster@example.test") == ("tag", "rule:R0,postmaster")
    assert outcome(rules, 0, client="127.0.0.1") == ("tag", "rule:R0,loopback")
    assert outcome(rules, 0, client="192.0.2.25") == ("tag", "rule:R0,trusted_relay")
    assert outcome(rules, 0, ANN, BOB) == ("tag", "rule:R0,recipients_differ")
    assert outcome(rules, 0, user="ann") == ("accept", "outbound")
    holding = engine({"action": "reject"}, quarantine_score=10.0, **settings)
    assert outcome(holding, 0, client="192.0.2.25") == ("quarantine", "rule:R0,trusted_relay")


def test_a_rule_for_one_recipient_neither_stops_nor_opens_the_copy_of_another():
    stop = engine({"action": "reject", "to": ANN})
    assert outcome(stop, 0, ANN) == ("reject", "rule:R0")
    assert outcome(stop, 0, BOB) == ("accept", "score")
    assert outcome(stop, 0, ANN, BOB) == ("tag", "rule:R0,recipients_differ")
    assert outcome(engine({"points": 50, "to": ANN}, reject_score=15.0), 0, ANN, BOB)[0] == "tag"
    for favour in ({"action": "accept"}, {"points": -50}):
        opening = engine({**favour, "to": ANN}, reject_score=15.0)
        assert outcome(opening, 20, ANN)[0] == "accept"
        assert outcome(opening, 20, ANN, BOB) == ("tag", "score,wanted")
    excepted = engine({"action": "accept", "to": ANN}, {"action": "reject"})
    assert outcome(excepted, 0, ANN, BOB) == ("tag", "rule:R1,recipients_differ")
    both = engine({"action": "reject", "to": ANN}, {"action": "reject"})
    assert outcome(both, 0, ANN, BOB) == ("reject", "rule:R0")


def test_many_matching_rules_make_no_overlong_line():
    rules = engine(*({"name": f"{number:064}", "points": 0} for number in range(300)))
    status = dict(verdict_fields(decide(rules, 0), [], "model", "host"))["X-Spam-Status"]
    assert max(map(len, status.splitlines())) < 900 and f"{99:064}" in status
