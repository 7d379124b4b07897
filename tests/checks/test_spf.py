"""SPF. The RFC's own suite is run by benchmarks/senders/spf_suite.py."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.checks.client import parse_client
from spamfilterd.checks.spf import check_spf
from tests.support.daemon import HAM
from tests.support.verifying import FixedDns, verify

ZONE = {
    "host.example": {"A": "192.0.2.1", "AAAA": "2001:db8::1"},
    "near.example": {"A": "192.0.2.200"},
    "post.example": {"MX": ["near.example", "host.example"]},
    "crowd.example": {"MX": [f"mx{number}.example" for number in range(11)]},
    "yes.example": "v=spf1 ip4:192.0.2.1 -all",
    "no.example": "v=spf1 -all",
    "1.2.0.192.in-addr.arpa": {"PTR": ["liar.test", "host.example"]},
    "1.2.0.192.ada.org.list.example": {"A": "127.0.0.2"},
    "ada%2bx.list.example": {"A": "127.0.0.2"},
}


def result(record, client="192.0.2.1", local="ada", dead=("dead.example",)):
    dns = FixedDns(ZONE | {"example.org": record}, dead)
    return check_spf(dns, parse_client(client), local, "example.org")


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("", "neutral"),
        ("IP4:192.0.2.0/24  -ALL ", "pass"),
        ("ip4:192.0.3.0/24 ip6:::/0 ~all", "softfail"),
        ("a:host.example -all", "pass"),
        ("a:near.example -all", "fail"),
        ("a:near.example/24//64 -all", "pass"),
        ("mx:post.example -all", "pass"),
        ("mx:crowd.example", "permerror"),
        ("ptr:host.example -all", "pass"),
        ("ptr:liar.test -all", "fail"),
        ("include:no.example include:yes.example -all", "pass"),
        ("-include:yes.example +all", "fail"),
        ("include:absent.example +all", "permerror"),
        ("redirect=no.example", "fail"),
        ("?all redirect=no.example", "neutral"),
        ("exists:%{ir}.%{l}.%{d1}.list.example -all", "pass"),
        ("include:example.org", "permerror"),
        ("a:near.example " * 10 + "-all", "fail"),
        ("a:near.example " * 11 + "-all", "permerror"),
        ("a:a.example a:b.example -all", "fail"),
        ("a:a.example a:b.example a:c.example -all", "permerror"),
        ("+all ip4:192.0.2", "permerror"),
        ("+all a:%{z}.example", "permerror"),
        ("+all redirect=no.example redirect=no.example", "permerror"),
        ("include:dead.example -all", "temperror"),
        ("ip4:192.0.2.1 include:dead.example -all", "pass"),
    ],
)
def test_records(terms, expected):
    assert result(f"v=spf1 {terms}") == expected


def test_a_domain_has_one_record_among_its_texts():
    assert result(["v=spf10 +all", "hello"]) == "none"
    assert result(["hello", "V=SPF1 -all"]) == "fail"
    assert result(["v=spf1 +all", "v=spf1 -all"]) == "permerror"


def test_ipv6():
    assert result("v=spf1 ip4:0.0.0.0/0 a:host.example//64 -all", "2001:db8::9") == "pass"
    assert result("v=spf1 ip4:0.0.0.0/0 ip6:2001:db9::/32 -all", "2001:db8::9") == "fail"
    assert result("v=spf1 ip4:192.0.2.1 -all", "::ffff:192.0.2.1") == "pass"


def test_a_capital_macro_is_escaped():
    assert result("v=spf1 exists:%{L}.list.example -all", local="ada+x") == "pass"


def test_trouble_with_the_clients_name_is_no_failure():
    assert result("v=spf1 ptr:host.example -all", dead=("arpa",)) == "temperror"


def test_a_bounce_is_judged_by_its_helo_name():
    zone = {"mail.example.org": "v=spf1 +all", "_dmarc.example.org": "v=DMARC1; p=reject"}
    facts = verify(HAM, zone, sender="")
    assert (facts.spf, facts.spf_domain, facts.dmarc) == ("pass", "", "pass")


@pytest.mark.parametrize(
    "client", ["127.0.0.1", "10.1.2.3", "::ffff:192.168.0.9", "fd00::1", "fe80::1%eth0", "::1", ""]
)
def test_a_client_that_public_dns_cannot_know_never_fails(client):
    zone = {"example.org": "v=spf1 -all", "_dmarc.example.org": "v=DMARC1; p=reject"}
    facts = verify(HAM, zone, client)
    assert (facts.spf, facts.dmarc, facts.incomplete) == ("", "", False)


PIECES = [*"aAmx:/.%{}-_ 0r=\xe9", "include:", "exists:", "ptr", "%{s}", "%{p}", "ip6:", "example"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES)), st.text('a.@"; \xe9\n(', max_size=8))
def test_no_record_or_sender_raises_or_breaks_the_header(pieces, text):
    zone = ZONE | {"example.org": "v=spf1 " + "".join(pieces)}
    for sender in (f"{text}@example.org", f"a@{text}", text):
        assert verify(HAM, zone, sender=sender, helo=text).spf
