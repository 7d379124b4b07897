"""DMARC, and what excuses a failure: DNS trouble, forwarders and mailing lists."""

import pytest

from tests.support.daemon import HAM
from tests.support.signing import key_records, sign
from tests.support.verifying import FixedDns, verify

SIGNERS = ("example.org", "news.example.org", "lists.example", "a.web.app")
ZONE = {
    **key_records(*SIGNERS),
    "_dmarc.example.org": "v=DMARC1; p=reject; sp=quarantine",
    "example.org": "v=spf1 ip4:192.0.2.1 -all",
    "bounces.example.org": "v=spf1 ip4:192.0.2.1 -all",
    "lists.example": "v=spf1 ip4:203.0.113.1 -all",
}
STRANGER = "203.0.113.1"
LIST_ID = b"List-Id: Friends <friends.lists.example>\r\n"


def by(author):
    return HAM.replace(b"Ada <ada@example.org>", author.encode())


def policy(record):
    return ZONE | {"_dmarc.example.org": record}


def dmarc(raw, zone=ZONE, client=STRANGER, **envelope):
    facts = verify(raw, zone, client, **envelope)
    return f"{facts.dmarc} {facts.dmarc_policy}".strip()


def test_either_method_passes_if_it_is_aligned():
    assert dmarc(HAM, client="192.0.2.1") == "pass"
    assert dmarc(HAM, client="192.0.2.1", sender="a@bounces.example.org") == "pass"
    assert dmarc(sign(HAM, "news.example.org")) == "pass"
    assert dmarc(sign(by("a@deep.shop.example.org"), "example.org")) == "pass"
    assert dmarc(sign(HAM, "lists.example"), sender="a@lists.example") == "fail reject"
    assert dmarc(by("a@shop.example.org")) == "fail quarantine"
    assert dmarc(by("a@example.net")) == "none"


def test_strict_alignment():
    zone = policy("v=DMARC1; p=reject; adkim=s")
    assert dmarc(sign(HAM, "news.example.org"), zone) == "fail reject"
    assert dmarc(HAM, zone, "192.0.2.1", sender="a@bounces.example.org") == "pass"


def test_other_owners_names_do_not_align():
    shared = ZONE | {"_dmarc.b.web.app": "v=DMARC1; p=reject", "_dmarc.web.app": "v=DMARC1"}
    assert dmarc(sign(by("a@b.web.app"), "a.web.app"), shared) == "fail reject"
    split = ZONE | {"_dmarc.news.example.org": "v=DMARC1; p=none; psd=n"}
    assert dmarc(sign(HAM, "news.example.org"), split) == "fail reject"
    suffix = policy("v=DMARC1; p=reject; psd=y")
    assert dmarc(sign(by("a@shop.example.org"), "news.example.org"), suffix) == "fail reject"


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("v = DMARC1 ;P=Quarantine;junk", "fail quarantine"),
        ("v=DMARC1; p=reject; t=y", "fail quarantine"),
        ("v=DMARC1; p=quarantine; pct=0", "fail none"),
        ("v=DMARC1; p=maybe", "fail none"),
        ("p=reject; v=DMARC1", "none"),
        (["v=DMARC1; p=reject", "v=DMARC1; p=none"], "none"),
        (["v=DMARC1; p=reject", "hello"], "fail reject"),
    ],
)
def test_records(record, expected):
    assert dmarc(HAM, policy(record)) == expected


def test_the_walk_is_short_however_deep_the_name():
    dns = FixedDns(ZONE)
    assert dmarc(by(f"a@{'x.' * 50}example.org"), dns) == "fail quarantine"
    assert len({name for name in dns.asked if name.startswith("_dmarc")}) <= 8


@pytest.mark.parametrize(
    "author",
    [
        "a@lists.example, boss@example.org",
        "boss@example.org, a@lists.example",
        "a@lists.example\nFrom: boss@example.org",
        "boss@example.org\nFrom: a@lists.example",
        "<a@lists.example> <boss@example.org>",
    ],
)
def test_a_second_author_neither_passes_nor_hides_a_forgery(author):
    zone = ZONE | {"_dmarc.lists.example": "v=DMARC1; p=reject"}
    assert dmarc(LIST_ID + by(author), zone, sender="a@lists.example") == "fail reject"
    assert not verify(LIST_ID + by(author), zone, STRANGER, "a@lists.example").forwarded
    del zone["_dmarc.example.org"]
    assert dmarc(by(author), zone, sender="a@lists.example") == ""


@pytest.mark.parametrize(
    "padding",
    [
        ", b@one.example, c@two.example, ",
        ", a@lists.example" * 10 + ", ",
        "\nFrom: " * 4,
        "," * 5000,
    ],
)
def test_a_crowd_of_authors_hides_no_forgery(padding):
    assert (
        dmarc(by(f"a@lists.example{padding}boss@example.org"), sender="a@lists.example") == "fail"
    )


@pytest.mark.parametrize("author", ["Lee, Ann <a@example.org>", "A@Example.ORG (Ann)"])
def test_a_sloppy_name_leaves_one_author(author):
    assert dmarc(by(author), client="192.0.2.1") == "pass"


@pytest.mark.parametrize("author", ["", "nobody", "a@[192.0.2.1]", "a@localhost"])
def test_no_domain_gives_no_verdict(author):
    assert dmarc(by(author)) == ""


@pytest.mark.parametrize(
    ("raw", "sender", "dead", "expected"),
    [
        (HAM, "a@example.org", "_dmarc.example.org", ""),
        (HAM, "a@bounces.example.org", "bounces.example.org", ""),
        (sign(HAM, "example.org"), "a@example.org", "_domainkey.example.org", ""),
        (sign(HAM, "news.example.org"), "a@example.org", "_dmarc.news.example.org", ""),
        # A forger's own dead domain could not have made it pass.
        (sign(HAM, "lists.example"), "a@lists.example", "lists.example", "fail reject"),
    ],
    ids=range(5),
)
def test_trouble_that_may_hide_a_pass_is_no_failure(raw, sender, dead, expected):
    assert dmarc(raw, FixedDns(ZONE, [dead]), sender=sender) == expected


def through_a_list(raw):
    raw = raw.replace(b"Subject: ", b"Reply-To: friends@lists.example\r\nSubject: [friends] ")
    return LIST_ID + raw + b"-- \r\nFriends mailing list\r\n"


def is_forwarded(raw, zone=ZONE, sender="bounces@lists.example", **settings):
    return verify(raw, zone, STRANGER, sender, **settings).forwarded


def test_plain_forwarding_shows_in_an_intact_signature():
    assert is_forwarded(sign(HAM, "example.org"), sender="ada@example.org")
    assert not is_forwarded(sign(HAM, "lists.example"), sender="ada@example.org")
    assert not verify(sign(HAM, "example.org"), ZONE).forwarded


def test_a_list_must_be_authenticated():
    lenient = policy("v=DMARC1; p=none")
    assert is_forwarded(through_a_list(HAM), lenient)
    assert is_forwarded(sign(through_a_list(HAM), "lists.example"), lenient, "a@example.org")
    assert is_forwarded(HAM, lenient, "SRS0=ab=cd=example.org=ada@lists.example")
    assert not is_forwarded(HAM, lenient)
    assert not is_forwarded(through_a_list(HAM), lenient, "a@example.org")
    assert not is_forwarded(HAM, lenient, "SRS0=ab=cd=example.org=ada@example.net")
    claims = b"Precedence: list\nX-Forwarded-For: a\nResent-From: a@lists.example\nARC-Seal: i=1\n"
    assert not is_forwarded(claims + b"List-Id: <a.example.net>\n" + HAM, lenient)


def test_a_protected_author_must_have_signed_what_the_list_passes_on():
    signed = sign(HAM, "example.org", fields=("from", "to", "subject", "reply-to", "list-id"))
    assert is_forwarded(through_a_list(signed))
    assert not is_forwarded(sign(through_a_list(HAM), "lists.example"))
    assert not is_forwarded(through_a_list(signed.replace(b"Re: notes", b"Pay now")))
    assert not is_forwarded(signed + b"Pay now\r\n")
    facts = verify(
        through_a_list(signed),
        FixedDns(ZONE, ["_domainkey.example.org"]),
        STRANGER,
        "a@lists.example",
    )
    assert (facts.dkim, facts.dmarc, facts.forwarded) == ("", "", False)


@pytest.mark.parametrize(("comment", "is_enough"), [("(p=none dis=none)", True), ("", False)])
def test_another_verifiers_failure_is_excused_by_the_same_rules(comment, is_enough):
    field = f"Authentication-Results: mx; dkim=fail; dmarc=fail {comment} header.from=example.org\n"
    trust = {"trusted_verifiers": ("mx",)}
    assert is_forwarded(field.encode() + through_a_list(HAM), **trust) is is_enough
    assert is_forwarded(field.encode() + through_a_list(sign(HAM, "example.org")), **trust)
