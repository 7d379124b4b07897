import pytest

from spamfilterd.admin.doctor.advice import advise
from spamfilterd.base.errors import SpamfilterError
from tests.support.scoring import decide, envelope, make_engine

BANDS = {"quarantine_score": 10.0, "reject_score": 15.0}
OVERRIDES = {
    "Strict.example": {"tag_score": 3, "reject_score": 8},
    "ceo@strict.example": {"reject_score": "off", "quarantine_score": "off"},
    "trap@example.test": {"exempt": True},
}


def test_by_default_spam_is_only_tagged():
    verdicts = [decide(make_engine(), points) for points in (4.999, 5.0, 1000.0)]
    assert [(v.spam, v.action) for v in verdicts] == [(False, "accept"), *[(True, "tag")] * 2]
    assert [v.tests for v in verdicts] == [(), ("WORDS",), ("WORDS",)]


@pytest.mark.parametrize(
    ("points", "action"), [(9.9, "tag"), (10, "quarantine"), (14.9, "quarantine"), (15, "reject")]
)
def test_bands(points, action):
    assert decide(make_engine(**BANDS), points).action == action


@pytest.mark.parametrize(
    ("recipients", "points", "spam", "action"),
    [
        (["a@strict.example"], 3, True, "tag"),
        (["A@mail.STRICT.example"], 8, True, "reject"),
        (["a@unstrict.example"], 4, False, "accept"),
        (["ceo@strict.example"], 3, True, "tag"),  # inherits the domain's tag_score
        (["CEO+news@strict.example"], 99, True, "tag"),
        (["a@strict.example", "b@example.test"], 4, True, "tag"),
        (["a@strict.example", "b@example.test"], 12, True, "tag"),  # reject against quarantine
        (["a@strict.example", "b@example.test"], 20, True, "reject"),
        (["trap@example.test", "b@example.test"], 20, True, "tag"),
        (["trap@example.test", "b@example.test"], 4, False, "accept"),
        (["Postmaster"], 20, True, "tag"),
        (["abuse@example.test"], 12, True, "tag"),
        (["abuse@example.test", "b@example.test"], 20, True, "tag"),
        (["abusers@example.test"], 20, True, "reject"),
    ],
)
def test_recipients(recipients, points, spam, action):
    verdict = decide(make_engine(OVERRIDES, **BANDS), points, *recipients)
    assert (verdict.spam, verdict.action) == (spam, action)


@pytest.mark.parametrize(
    ("client", "rule"),
    [
        ("198.51.100.7", "score,trusted_relay"),
        ("::ffff:198.51.100.7", "score,trusted_relay"),
        ("2001:db8::7", "score,trusted_relay"),
        ("127.0.0.1", "score,loopback"),
        ("::1", "score,loopback"),
        ("", "score,loopback"),
    ],
)
def test_mail_that_would_bounce_is_never_rejected(client, rule):
    relays = ("198.51.100.0/24", "[2001:db8::]/32")
    verdict = decide(make_engine(reject_score=15.0, trusted_relays=relays), 20, client=client)
    assert (verdict.action, verdict.rule) == ("tag", rule)
    holding = make_engine(trusted_relays=relays, **BANDS)
    assert decide(holding, 20, client=client).action == "quarantine"


def test_ungated_corrections_and_a_stand_in_model_only_tag():
    engine = make_engine(**BANDS)
    verdict = decide(engine, 20, firm=2)
    assert (verdict.spam, verdict.action, verdict.rule) == (True, "tag", "score,ungated")
    assert decide(engine, 20, firm=11).action == "quarantine"
    verdict = decide(engine, 20, stand_in=True)
    assert (verdict.action, verdict.rule) == ("tag", "score,tag_only")


@pytest.mark.parametrize(
    ("mail", "reason"),
    [
        (envelope(), ""),
        (envelope(client="127.0.0.1"), ""),
        (envelope(client="127.0.0.1", port=0), "local"),
        (envelope(port=0), ""),
        (envelope(user="ada"), "authenticated"),
        (envelope(client="10.1.2.3"), "outbound_networks"),
        (envelope("trap@example.test"), "exempt"),
        (envelope("trap@example.test", "b@example.test"), ""),
    ],
)
def test_what_is_skipped(mail, reason):
    assert (
        make_engine(OVERRIDES, outbound_networks=("10.0.0.0/8",)).policy.skip_reason(mail) == reason
    )


@pytest.mark.parametrize(
    ("wanted", "action"), [("log", "accept"), ("hold", "quarantine"), ("reject", "reject")]
)
def test_outbound_scoring(wanted, action):
    engine = make_engine(outbound_action=wanted, allow=("example.org unverified",))
    assert engine.policy.skip_reason(envelope(user="ada")) == ""
    verdict = decide(engine, 15, "abuse@example.net", "victim@example.net", user="ada")
    assert (verdict.spam, verdict.action, verdict.outbound) == (True, action, True)
    assert decide(engine, 14, user="ada").action == "accept"
    assert decide(engine, 20, user="ada", firm=3).action == "accept"
    assert decide(engine, 20, "abuse@example.net", user="ada").action == "accept"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"reject_score": 4.0}, r"reject_score \(4\) is below tag_score \(5\)"),
        ({"reject_score": float("nan")}, "reject_score"),
        ({"tag_score": float("nan")}, "tag_score must be a number"),
        ({"recipients": {"a.example": {"quarantine_score": 1}}}, '"a.example": quarantine_score'),
        ({"recipients": {"a.example": {}, "@A.example": {}}}, "given twice"),
        ({"recipients": {"sales*": {}}}, "neither an address nor a domain"),
        ({"trusted_relays": ("mx.example.org",)}, "trusted_relays: .* not an IP address"),
        ({"outbound_networks": ("10.0.0.1/8",)}, "host bits"),
        ({"outbound_networks": ("10.0.0.0/33",)}, "not an IP address"),
    ],
)
def test_contradictions_are_refused(settings, complaint):
    with pytest.raises(SpamfilterError, match=complaint):
        make_engine(**settings)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"allow": ("example.org",), "verify": False}, "no sender is verified: example.org"),
        ({"allow": ("192.0.2.0/24",), "block": ("192.0.2.0/24",)}, "blocked too: 192.0.2.0/24"),
        ({"allow": ("10.1.0.0/16",), "outbound_networks": ("10.0.0.0/8",)}, ": 10.1.0.0/16"),
        ({"reject_score": 6.0}, "may refuse wanted mail"),
    ],
)
def test_advice(settings, problem):
    (finding,) = advise(make_engine(**settings))
    assert problem in finding.problem


def test_sound_settings_get_no_advice():
    engine = make_engine(allow=("example.org",), trusted_verifiers=("mx.example.test",), **BANDS)
    assert list(advise(engine)) == []


@pytest.mark.parametrize(
    "recipient",
    [
        '"user+:trap"@example.test',
        "user+" + "x" * 50 + "trap+" + "x" * 302 + "@example.test",
        "user%example.test@traps.example",
        '"user@example.test"@traps.example',
        "example.test!user@traps.example",
    ],
    ids=lambda recipient: recipient[:30],
)
def test_mail_that_may_reach_someone_else_is_not_exempt(recipient):
    engine = make_engine({**OVERRIDES, "traps.example": {"exempt": True}})
    assert engine.policy.skip_reason(envelope(recipient)) == ""


@pytest.mark.parametrize("recipient", ['"Trap"@example.test', "@relay.example:trap+x@example.test"])
def test_other_spellings_of_an_exempt_address(recipient):
    assert make_engine(OVERRIDES).policy.skip_reason(envelope(recipient)) == "exempt"
