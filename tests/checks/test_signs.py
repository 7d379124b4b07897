import random
import re
from pathlib import Path

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks import sender
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender.catalogue import SIGNS
from spamfilterd.checks.site import Site
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import Settings

FAILED = Facts(dkim="none", spf="fail", dmarc="fail")


def make_site(**settings):
    return Site(Settings(state_dir=Path("/nonexistent"), **settings))


SITE = make_site(
    local_domains=("Northwind.example",),
    protected_names=("Maria Schmidt <maria@northwind.example>", "Schmidt, Maria <ms@home.example>"),
)


def signs(author, facts=None, links="", more="", site=SITE, recipients=()):
    """Unless told otherwise, the author's domain has signed."""
    text = " ".join(f"https://{host}/a" for host in links.split())
    raw = f"From: {author}\nTo: ann@northwind.example\n{more}Subject: Hello\n\nHello. {text}\n"
    message = read_message(raw.encode())
    facts = facts or Facts(dkim="pass", dkim_domains=(message.author.domain,))
    return set(site.signs(message, facts, recipients))


@pytest.mark.parametrize(
    ("author", "facts", "sign"),
    [
        ("a@email.apple.com", None, "VERIFIED_MAJOR_DOMAIN"),
        ("a@small-firm.example", None, "VERIFIED_LITTLE_KNOWN_DOMAIN"),
        ("a@gmail.com", None, "VERIFIED_FREE_MAIL"),
        ("a@tenant.onmicrosoft.com", None, "FROM_SHARED_HOST"),
        ("a@mailinator.com", None, "FROM_DISPOSABLE"),
        ("a@apple.com", FAILED, "UNVERIFIED_ESTABLISHED_DOMAIN"),
        ("a@apple.com", Facts(), "UNCHECKED_ESTABLISHED_DOMAIN"),
        ("a@apple.com", Facts(dkim="none"), "UNCHECKED_ESTABLISHED_DOMAIN"),  # SPF might pass
        ("a@apple.com", Facts("none", spf="none", incomplete=True), "UNCHECKED_ESTABLISHED_DOMAIN"),
        ("a@apple.com", Facts("pass", ("evil.example",), "none"), "UNVERIFIED_ESTABLISHED_DOMAIN"),
    ],
)
def test_standing_is_crossed_with_proof(author, facts, sign):
    found = signs(author, facts)
    assert sign in found
    assert ("SENDER_VOUCHED_FOR" in found) == (sign == "VERIFIED_MAJOR_DOMAIN")


def test_proof_for_the_first_of_two_from_fields_earns_nothing():
    found = signs("Apple <a@apple.com>", more="From: boss@northwind.example\n")
    assert "FROM_SEVERAL" in found and "SENDER_VOUCHED_FOR" not in found


def test_a_failure_counts_neither_beside_a_pass_nor_after_forwarding():
    assert {"SPF_FAIL", "DMARC_FAIL"} <= signs("a@firm.example", FAILED)
    signed = Facts("pass", ("firm.example",), "fail")
    forwarded = Facts("fail", (), "fail", dmarc="fail", forwarded=True)
    for facts in (signed, forwarded):
        assert not {"SPF_FAIL", "DMARC_FAIL", "NO_AUTHENTICATION"} & signs("a@firm.example", facts)


@pytest.mark.parametrize(
    ("author", "borrows"),
    [
        ("PayPal <a@notice.example>", True),
        ("Bank of America Alerts <a@gmail.com>", True),
        ("PayPal <a@paypal-secure.example>", True),
        ("=?utf-8?q?P=D0=B0yPal?= <a@notice.example>", True),  # with a Cyrillic letter
        ("Apple Support <a@notice.example>", True),
        ("PayPal <a@paypal.de>", False),
        ("iCloud <a@email.apple.com>", False),
        ("Tim Chase <a@notice.example>", False),
        ("Apple Tree Nursery <a@notice.example>", False),
    ],
)
def test_brands(author, borrows):
    assert ("NAME_BORROWS_BRAND" in signs(author)) == borrows


@pytest.mark.parametrize(
    ("links", "sign"),
    [
        ("pay.firm.example", "LINKS_TO_OWN_SITE"),
        ("www.wikipedia.org", "LINKS_ALL_WELL_KNOWN"),
        ("other.example", "LINKS_ONLY_TO_STRANGERS"),
        ("a.web.app", "LINK_SHARED_HOST"),
        ("a.eastus.cloudapp.azure.com", "LINK_SHARED_HOST"),
        ("drive.google.com", "LINK_SHARED_DOCUMENT"),
        ("bit.ly", "LINK_SHORTENED"),
        ("203.0.113.7", "LINK_NUMERIC"),
        ("u1.ct.sendgrid.net", "LINKS_TO_ONE_OTHER_SITE"),
    ],
)
def test_links(links, sign):
    assert sign in signs("Firm <a@firm.example>", links=links)


def test_a_namesake_of_an_established_domain_is_not_its_own_site():
    found = signs("PayPal <a@paypal.com>", Facts(), links="paypal.example")
    assert "LINKS_ONLY_TO_STRANGERS" in found and "SENDER_COHERENT" not in found


@pytest.mark.parametrize(
    ("domain", "imitates"),
    [
        ("northwlnd.example", True),
        ("n0rthwind.example", True),
        ("nortwhind.example", True),
        ("northwinds.example", True),
        ("north-wind.test", True),
        ("nоrthwind.example", True),  # with a Cyrillic letter
        ("northwind.exampl", True),
        ("northwind.example.evil.test", True),
        ("northwind-example.test", True),
        ("mail.northwind.example", False),
        ("northwind.test", False),
        ("southwind.example", False),
    ],
)
def test_imitations_of_our_domain(domain, imitates):
    assert ("OWN_DOMAIN_IMITATED" in signs(f"a@{domain}")) == imitates


@pytest.mark.parametrize(
    ("author", "facts", "is_impersonation"),
    [
        ("Maria Schmidt <boss@gmail.com>", None, True),
        ('"SCHMIDT, Maria (CEO)" <boss@gmail.com>', None, True),
        ("Mária Schrnidt <boss@gmail.com>", None, True),
        ("Maria Schmidt <maria@northwind.example>", FAILED, True),
        ("Maria Schmidt <maria+x@northwind.example>", None, False),
        ("Maria Schmidt <maria@northwind.example>", Facts(), False),
        ("Maria Schmidt <ms@home.example>", None, False),
        ("Maria Schmidt via Dropbox <no-reply@dropbox.com>", None, False),
        ("Maria Berg <maria@gmail.com>", None, False),
    ],
)
def test_protected_names(author, facts, is_impersonation):
    assert ("PROTECTED_NAME" in signs(author, facts)) == is_impersonation


def test_our_domain_forged_is_worse_when_it_leads_away():
    author = "Accounts <accounts@northwind.example>"
    assert "OWN_DOMAIN_FORGED" in signs(author, FAILED)
    assert "OWN_DOMAIN_LEADS_AWAY" not in signs(author, FAILED, links="intranet.local 10.0.0.1")
    assert "OWN_DOMAIN_LEADS_AWAY" in signs(author, FAILED, links="other.example")
    assert "OWN_DOMAIN_LEADS_AWAY" in signs(author, FAILED, more="Reply-To: a@gmail.com\n")
    assert "OWN_DOMAIN_LEADS_AWAY" not in signs(author, links="other.example")


def test_without_settings_the_recipients_domains_are_ours():
    site, author = make_site(), '"firm.example Helpdesk" <a@notice.example>'
    assert "OWN_DOMAIN_IN_NAME" in signs(author, site=site, recipients=["<Ann@Firm.example>"])
    assert "OWN_DOMAIN_IN_NAME" in signs(author, site=site, more="Delivered-To: a@firm.example\n")
    assert "OWN_DOMAIN_IN_NAME" not in signs(author, site=site)
    assert "OWN_DOMAIN_FORGED" not in signs(
        "a@gmail.com", FAILED, site=site, recipients=["b@gmail.com"]
    )


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"local_domains": ("ann@example.org",)}, "local_domains: .* is an address"),
        ({"local_domains": ("exa mple",)}, "local_domains: "),
        ({"protected_names": ("maria@example.org",)}, "protected_names: .* is not"),
        ({"protected_names": ("Maria Schmidt",)}, "protected_names: .* is not"),
        ({"standing_file": Path(__file__)}, "is not a table"),
        ({"standing_file": Path("/nonexistent")}, "cannot read"),
    ],
)
def test_mistakes_in_the_settings_are_named(settings, complaint):
    with pytest.raises(SpamfilterError, match=complaint):
        make_site(**settings)


def test_the_catalogue_has_every_name_that_the_code_uses_and_none_with_yes():
    code = "".join(path.read_text() for path in Path(sender.__file__).parent.glob("*.py"))
    assert set(re.findall(r'"([A-Z]+(?:_[A-Z]+)+)"', code)) == set(SIGNS)
    assert not any("YES" in name for name in SIGNS)


def test_any_sender_gives_signs_from_the_catalogue():
    chance = random.Random(0)
    pieces = [
        "@",
        ".",
        "<",
        ">",
        " via ",
        "xn--",
        "é",
        "gmail.com",
        "northwind.example",
        "a",
        "1",
        '"',
    ]
    results = ["", "pass", "fail", "softfail", "none"]
    for _ in range(1000):
        author, other = ("".join(chance.choices(pieces, k=6)) for _ in range(2))
        facts = Facts(chance.choice(results), spf=chance.choice(results), spf_domain="gmail.com")
        assert signs(author, facts, other, f"Reply-To: {other}\n") <= set(SIGNS)
