"""Relays, other verifiers, blocklists, and fields that claim our name."""

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.client import outside_client
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.networks import Networks
from spamfilterd.checks.recorded import claims_name, recorded_results
from spamfilterd.checks.results import facts_of
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import load_settings
from spamfilterd.settings.schema import BlocklistSettings
from tests.support.daemon import HAM
from tests.support.scoring import make_engine
from tests.support.signing import key_records, sign
from tests.support.verifying import FixedDns, verify

RELAY = "198.51.100.25"
ZONE = {
    **key_records("example.org"),
    "example.org": "v=spf1 ip4:192.0.2.1 -all",
    "_dmarc.example.org": "v=DMARC1; p=reject",
    "relay.example": f"v=spf1 ip4:{RELAY} -all",
}
TRUE_HOP = "from a.example (a.example [192.0.2.1]) by relay"


def with_hops(*hops):
    return "".join(f"Received: {hop}\n" for hop in hops).encode() + HAM


def client_behind_relay(*hops):
    headers = read_message(with_hops(*hops)).headers
    client = outside_client(headers, Envelope(RELAY), Networks(["198.51.100.0/24"]))
    return client and (client.address, client.helo)


@pytest.mark.parametrize(
    ("hop", "helo"),
    [
        ("from A.example (unknown [192.0.2.1])\n\t(using TLSv1.3)\n\tby relay", "a.example"),
        ("from [203.0.113.9] (b.example [192.0.2.1]) by relay (Postfix)", "[203.0.113.9]"),
        ("from a.example (joe@b.example [192.0.2.1] (may be forged)) by relay", "a.example"),
        ("from a.example ([192.0.2.1]) by relay", "a.example"),
        ("from b.example ([192.0.2.1]:4567 helo=a.example) by relay with esmtps", "a.example"),
        ("from [192.0.2.1] (port=4567 helo=[203.0.113.9])\n\tby relay", "[203.0.113.9]"),
        ("from a.example (192.0.2.1) by relay (10.0.0.1) with Microsoft SMTP Server", "a.example"),
        ("from unknown (HELO 203.0.113.9) (192.0.2.1) by relay with SMTP", "203.0.113.9"),
    ],
)
def test_the_address_is_the_one_that_the_relay_saw(hop, helo):
    assert client_behind_relay(hop, "from x (x [203.0.113.9]) by y") == ("192.0.2.1", helo)


def test_which_hop_counts():
    inner = ("from localhost (localhost [127.0.0.1]) by r", "from r (r [198.51.100.7]) by r")
    assert client_behind_relay(*inner, TRUE_HOP)[0] == "192.0.2.1"
    assert client_behind_relay("from a (a [IPv6:2001:db8::1]) by r")[0] == "2001:db8::1"
    for hop in (
        "by relay (Postfix, from userid 33)",
        "from printer (printer [10.0.0.9]) by relay",
        "from laptop (home [203.0.113.9]) by relay with ESMTPSA id 1",
        "from [192.0.2.1] (helo=x)@[203.0.113.9]) by relay",
    ):
        assert client_behind_relay(hop, TRUE_HOP) is None


def test_only_a_trusted_relay_is_looked_behind():
    trust = {"trusted_relays": (RELAY,)}
    assert verify(with_hops(TRUE_HOP), ZONE, RELAY, **trust).dmarc == "pass"
    assert verify(with_hops(TRUE_HOP), ZONE, RELAY).dmarc == "fail"
    assert verify(HAM, ZONE, RELAY, **trust) == Facts(dkim="none")
    forged = verify(with_hops("from x (x [203.0.113.9]) by r", TRUE_HOP), ZONE, RELAY, **trust)
    assert (forged.spf, forged.dmarc, forged.forwarded) == ("fail", "fail", False)
    assert verify(with_hops(TRUE_HOP), ZONE, RELAY, "x=y@relay.example", **trust).forwarded


def test_a_trusted_verifier_saves_the_look_ups_for_what_it_settled():
    def checked(results, raw=HAM):
        dns = FixedDns(ZONE)
        raw = f"Authentication-Results: mx; {results}\n".encode() + raw
        return verify(raw, dns, "203.0.113.9", trusted_verifiers=("mx",)), set(dns.asked)

    signed = sign(HAM, "example.org")
    facts, asked = checked("dkim=pass header.d=example.org", signed)
    assert (facts.dmarc, asked) == ("pass", {"example.org", "_dmarc.example.org"})
    facts, asked = checked("dkim=none; spf=none; dmarc=none; x-forwarded=pass")
    assert (facts, asked) == (Facts(dkim="none", spf="none", dmarc="none"), set())
    facts, _ = checked("dkim=temperror header.d=example.org", signed)
    assert (facts.dkim, facts.incomplete) == ("pass", False)
    assert checked("spf=pass")[0].dmarc == ""  # for a domain that it does not name


def test_our_own_name_is_never_believed_on_arrival():
    raw = b"Authentication-Results: mx; dkim=pass header.d=example.org\n" + HAM
    assert verify(raw, ZONE, verifier_name="mx", trusted_verifiers=("mx",)).dkim == "none"


def test_reading_other_verifiers():
    def facts(*fields):
        headers = [(b"authentication-results", field.encode()) for field in fields]
        return facts_of(recorded_results(headers, {"mx", "us"}, "us"))

    assert facts("mx; spf=pass smtp.helo=a.example; spf=fail smtp.mailfrom=b.example").spf == "fail"
    assert facts("mx; dkim=fail; dkim=temperror") == Facts(incomplete=True)
    assert facts("us; dkim=none", "mx; spf=pass") == facts("mx; dkim=none", "us; spf=pass")


@pytest.mark.parametrize(
    "opening",
    [
        "filter.kiel.example", " FILTER.Kiel.example 1", "\n\tfilter.kiel.example.",
        '"filter.kiel.example"', '"filter.ki\\el.example"', '" filter.kiel.example"',
        "(a; (b)) filter.kiel.example(c)", "filter.kiel.example/4F2A", "filter.\u212aiel.example",
        "=?utf-8?q?filter=2Ekiel.example?=", 'filter."kiel".example',
        "(" + "x" * 9000 + ")filter.kiel.example",
    ],
    ids=range(12),
)  # fmt: skip
def test_our_name_is_claimed_in_any_spelling(opening):
    assert claims_name(f"{opening}; dkim=pass".encode(), "filter.kiel.example")


@pytest.mark.parametrize(
    "field",
    ["mx (a); dkim=pass header.d=us.example", "us.example.org;", "spf=none us.example", '"mx";'],
)
def test_other_fields_stay(field):
    assert not claims_name(field.encode(), "us.example")


def listed(answer, client="192.0.2.1", name="1.2.0.192", raw=HAM, dead=(), **options):
    zones = (BlocklistSettings(zone="BL.example.", points=3, **options),)
    dns = FixedDns({f"{name}.bl.example": {"A": answer}}, dead)
    facts = verify(raw, dns, client, dns_blocklists=zones, verify=False)
    assert all(asked.endswith(".bl.example") for asked in dns.asked)
    return facts == Facts(blocklists=("bl.example",))


def test_blocklists_of_clients_and_links():
    assert listed("127.0.0.2")
    assert listed("127.0.0.2", "2001:db8::1", "1.0." + "0." * 22 + "8.b.d.0.1.0.0.2")
    assert not listed("127.0.0.2", "10.0.0.1", "1.0.0.10")
    assert not listed("127.0.0.2", dead=["bl.example"])
    assert not listed("127.0.0.10", answers=("127.0.0.2/31",))
    link = {"raw": HAM + b"https://www.Shop.example.co.uk/a\n", "name": "example.co.uk"}
    assert listed("127.0.1.2", about="links", **link) and listed("127.0.1.2", about="both", **link)
    assert not listed("127.0.1.2", **link) and not listed("127.0.0.2", about="links")


@pytest.mark.parametrize("answer", ["127.0.0.1", "127.255.255.254", "127.0.0.255", "192.0.2.80"])
def test_a_refusal_is_no_listing(answer):
    assert not listed(answer)
    assert not listed(answer, answers=("0.0.0.0/0",))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('verifier_name = "a; dkim=pass"', "verifier_name: must be a name such as"),
        ('dns_servers = ["dns.example:53"]', "is not an IP address and a port"),
        ('dns_servers = ["127.0.0.1:0"]', "is not an IP address and a port"),
        ("dns_timeout = 0", "dns_timeout: Expected `float` >= 0.1"),
        ('dns_blocklists = ["bl.example"]', r'write \[\{ zone = "ZONE", points'),
        ('dns_blocklists = [{zone = "bl.example"}]', "missing required field `points`"),
        ('dns_blocklists = [{zone = "b l", points = 1}]', "is not a DNS zone"),
        ('dns_blocklists = [{zone = "a.b", points = 1, about = "urls"}]', '"links" or "both"'),
        ('dns_blocklists = [{zone = "a.b", points = 1}, {zone = "A.b", points = 2}]', "twice"),
    ],
)
def test_mistakes_in_the_settings(tmp_path, text, complaint):
    (tmp_path / "settings").write_text(text)
    with pytest.raises(SpamfilterError, match=complaint):
        make_engine(dns_blocklists=load_settings(tmp_path / "settings").dns_blocklists)


def test_resolvers_as_people_write_them(tmp_path):
    (tmp_path / "settings").write_text(
        'dns_servers = ["192.0.2.1", "::1", "[::1]:54", "localhost:55"]'
    )
    servers = load_settings(tmp_path / "settings").dns_servers
    assert servers == ("192.0.2.1:53", "[::1]:53", "[::1]:54", "127.0.0.1:55")
