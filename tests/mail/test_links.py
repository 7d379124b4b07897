import pytest

from spamfilterd.mail.message import read_message

SAFE_LINK = "https://eur01.safelinks.protection.outlook.com/?url={}&data=05%7C02"
TARGET = "https%3A%2F%2Fwiki.club.example%2Fa"


def page(markup):
    return read_message(f"Content-Type: text/html; charset=utf-8\n\n{markup}".encode())


@pytest.mark.parametrize(
    ("href", "host"),
    [
        (" HTTPS://bank.example@%65vil.test:8/a", "evil.test"),
        ("https://evil.test\\@bank.example/", "evil.test"),
        ("https:evil.test", "evil.test"),
        ("ht\ttps://ev\nil.test./", "evil.test"),
        ("https://ev\u200bi\xadl\u3002test/", "evil.test"),
        (" " * 9000 + "https://" + "a" * 9000 + "@evil.test/", "evil.test"),
        ("//evil.test/a", "evil.test"),
        ("evil.test/a?b", "evil.test"),
        ("http://0xc0.0.0x20a/", "192.0.2.10"),
        ("http://0300.0.2.012/", "192.0.2.10"),
        ("http://[2001:DB8:0::1]/", "[2001:db8::1]"),
        ("https://Bäckerei.example/", "xn--bckerei-5wa.example"),
        ("https://WWW.Evil_1.test?a", "www.evil_1.test"),
        ("https://evil.test.0x/", None),
        ("invoice.pdf", None),
        ("open/7731", None),
        ("#top", None),
        ("mailto:a@b.test", None),
        ("javascript:void(0)", None),
        ("http://1.2.3.999/", None),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_the_host_is_the_one_that_a_browser_would_visit(href, host):
    assert page(f'<a href="{href}">go</a>').link_hosts == ([host] if host else [])


@pytest.mark.parametrize(
    "markup",
    [
        '<base href="https://evil.test/x/"><a href="bank.example">go</a>',
        '<map><area href="https://evil.test/"></map>',
        '<form action="https://evil.test/"><input name=a></form>',
        '<button formaction="https://evil.test/">go</button>',
        '<meta http-equiv="Refresh" content="0; URL=\'https://evil.test/\'">',
        '<svg><a xlink:href="https://evil.test/"><text>go</text></a></svg>',
        '<v:roundrect href="https://evil.test/">go</v:roundrect>',
        '<!--[if mso]><v:roundrect href="https://evil.test/">go</v:roundrect><![endif]-->',
        '<link href="https://fonts.example/"><a hidden href="//decoy.example">a</a>www.evil.test.',
        "see (http://user@evil.test), or",
    ],
)
def test_every_kind_of_link_is_found(markup):
    assert [host.removeprefix("www.") for host in page(markup).link_hosts] == ["evil.test"]


def test_images_have_hosts_of_their_own():
    message = page('<img src="//cdn.test/a.png"><img src="logo.png"><img hidden src="//b.test/">')
    assert (message.image_hosts, message.link_hosts) == (["cdn.test"], [])


@pytest.mark.parametrize(
    "href",
    [
        SAFE_LINK.format(TARGET),
        "https://urldefense.com/v3/__https://wiki.club.example/a__;!!Ab$",
        "https://urldefense.com/v3/__https://wiki.club.example__;!!Ab$",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__wiki.club.example_a&d=Dw",
        f"https://linkprotect.cudasvc.com/url?a={TARGET}&c=E",
        f"https://secure-web.cisco.com/1abc/{TARGET}",
        "https://eu.protection.sophos.com/?d=club.example&u=aHR0cHM6Ly93aWtpLmNsdWIuZXhhbXBsZS9h",
        "https://url.uk.m.mimecastprotect.com/s/Ab?domain=wiki.club.example",
        SAFE_LINK.format(f"https%3A%2F%2Furldefense.com%2Fv3%2F__{TARGET}__%3B"),
    ],
)
def test_a_gateways_rewrite_is_undone(href):
    for message in (page(f'<a href="{href}">wiki.club.example</a>'), page(f"See {href}")):
        assert message.link_hosts == ["wiki.club.example"]
        assert (message.carried_hosts, message.tricks) == ([], [])


def test_a_gateway_does_not_excuse_a_link_that_misleads():
    message = page(f'<a href="{SAFE_LINK.format(TARGET)}">bank.example</a>')
    assert message.tricks == ["misleading-link"]


@pytest.mark.parametrize("host", ["www.google.com", "safelinks.protection.outlook.com.evil.test"])
def test_any_other_redirector_is_a_host_too_and_its_word_is_not_taken(host):
    message = page(f'<a href="https://{host}/url?q={TARGET}">go</a>')
    assert message.link_hosts == [host, "wiki.club.example"]
    assert message.carried_hosts == ["wiki.club.example"]


@pytest.mark.parametrize(
    ("text", "host", "misleads"),
    [
        ("https://<b>bank</b>.co.uk/login", "click.shop.co.uk", True),
        ("bank<i hidden> </i>.com", "shop.example", True),
        ("a.web.app", "b.web.app", True),
        ("https://report.zip", "shop.example", True),
        ("www.shop.co.uk", "click.shop.co.uk", False),
        ("Sign in.", "shop.example", False),
        ("invoice.pdf", "shop.example", False),
        ("report.zip", "shop.example", False),
        ("9.99", "shop.example", False),
        ("Bäckerei.example", "xn--bckerei-5wa.example", False),
        ("xn--bckerei-5wa.example", "bäckerei.example", False),
    ],
)
def test_a_link_whose_text_names_another_site(text, host, misleads):
    tricks = page(f'<a href="https://{host}/1">{text}</a>').tricks
    assert tricks == ["misleading-link"] * misleads
