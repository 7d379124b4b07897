import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.base.errors import SpamfilterError
from tests.support.daemon import SPAM
from tests.support.scoring import decide, make_engine

OURS = "Authentication-Results: mx.example.test; "
SIGNED = OURS + "dkim=pass header.d=bank.example\n"
VERIFIED = make_engine(
    allow=("bank.example", "boss@work.example"), trusted_verifiers=("MX.example.test",)
)


def is_allowed(results, author="Bank <news@bank.example>", engine=VERIFIED):
    raw = f"{results}From: {author}\nSubject: Hello\n\nHello.\n".encode()
    return not decide(engine, 50, raw=raw).spam


@pytest.mark.parametrize(
    "results",
    [
        SIGNED,
        OURS + 'dkim=pass (2048-bit key; unprotected)\n\theader.d=Bank.Example header.b="a;b"\n',
        OURS + "dkim=fail header.d=x.example;\n dkim = pass header.i=@bank.example\n",
        OURS + "spf=pass smtp.mailfrom=bounces@mail.bank.example\n",
        OURS + "dmarc=pass (p=reject dis=none) header.from=bank.example\n",
        "Authentication-Results: mx.example.test/4F2A 1; dkim=pass header.d=bank.example\n",
        "Authentication-Results: other.example; none\n" + SIGNED,
    ],
)
def test_an_aligned_pass_earns_the_allow(results):
    assert is_allowed(results)


@pytest.mark.parametrize(
    "results",
    [
        "",
        OURS + "none\n" + SIGNED,  # the copy below came with the message
        "Authentication-Results: mx.example.test.evil.example; dkim=pass header.d=bank.example\n",
        "ARC-" + SIGNED,
        OURS + "dkim=fail header.d=bank.example\n",
        OURS + "dkim=passed header.d=bank.example\n",
        OURS + "dkim=pass header.d=evilbank.example\n",
        OURS + "dkim=pass header.d=bank.example.evil.example\n",
        OURS + "dkim=pass header.d=evil.example header.i=@bank.example\n",
        OURS + "dkim=pass header.d=evil.example; dkim=fail header.d=bank.example\n",
        OURS + "spf=pass smtp.helo=bank.example\n",
        OURS + "spf=pass smtp.mailfrom=bank.example@evil.example\n",
        OURS + 'spf=pass smtp.mailfrom="a@bank.example "@evil.example\n',
        OURS + 'spf=fail smtp.mailfrom="; dkim=pass header.d=bank.example "@evil.example\n',
        OURS + "dkim=none (a (b); dkim=pass header.d=bank.example )\n",
        OURS + "dkim=none (a \\); dkim=pass header.d=bank.example )\n",
    ],
)
def test_anything_less_does_not(results):
    assert not is_allowed(results)


@pytest.mark.parametrize(
    "author",
    [
        '"news@bank.example" <a@evil.example>',
        '"<news@bank.example>" <a@evil.example>',
        "a@evil.example (<news@bank.example>)",
        "news@bank.example, a@evil.example",
        "<a@evil.example> <news@bank.example>",
        "a@evil.example@bank.example",
        "<a@evil.example:news@bank.example>",
        "<news@bank.example> a@evil.example",
        "news@bank.example\nFrom: a@evil.example",
        "(" * 3000,
        "",
    ],
)
def test_the_author_must_be_plainly_the_listed_one(author):
    assert not is_allowed(SIGNED, author)


def test_alignment_goes_up_to_parents_but_not_down_to_strangers():
    assert is_allowed(SIGNED, '"Bank, The" <News@Mail.Bank.example>')
    assert is_allowed(OURS + "dkim=pass header.d=work.example\n", "boss+x@work.example")
    assert not is_allowed(OURS + "dkim=pass header.d=guest.work.example\n", "boss@work.example")
    assert not is_allowed(OURS + "dkim=pass header.d=work.example\n", "intern@work.example")


def test_with_no_named_verifier_only_unverified_entries_match():
    assert not is_allowed(SIGNED, engine=make_engine(allow=("bank.example",)))
    assert is_allowed("", engine=make_engine(allow=("bank.example unverified",)))


def test_a_listing_sets_the_score_and_names_its_entry():
    engine = make_engine(allow=("192.0.2.0/24",), block=("198.51.100.0/24",), reject_score=15.0)
    verdict = decide(engine, 50)
    assert (verdict.score, verdict.rule, verdict.tests) == (-100, "allow:192.0.2.1", ("ALLOWLIST",))
    verdict = decide(engine, -9, client="198.51.100.9")
    assert (verdict.score, verdict.action, verdict.tests) == (100, "reject", ("BLOCKLIST",))
    assert decide(engine, -9, "postmaster", client="198.51.100.9").action == "tag"
    assert decide(engine, 1000, raw=SPAM).score == 1000


@pytest.mark.parametrize(
    ("allow", "block", "spam"),
    [
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.0.0/16", "192.0.2.0/24", True),
        ("192.0.2.1", "example.org", True),
        ("ada@example.org unverified", "example.org", False),
        ("example.org unverified", "bounce@example.org", True),  # the envelope's sender
        ("example.org unverified", "example.org", True),
        ("192.0.2.0/24", "::/0", False),
        ("", "::/0", False),
    ],
)
def test_the_narrowest_entry_wins(allow, block, spam):
    assert decide(make_engine(allow=(allow,), block=(block,)), 0).spam is spam


def test_international_domains_match_in_either_form():
    engine = make_engine(block=("bücher.example", "xn--mller-kva.example"))
    for sender in ("a@xn--bcher-kva.example", "a@MÜLLER.example"):
        assert decide(engine, 0, sender=sender).spam


def test_list_files_as_people_save_them(tmp_path):
    path = tmp_path / "block"
    lines = [
        "# Ours",
        "",
        "  *@One.Example  # why",
        "@two.example",
        "*.three.example",
        "<a@b.example>",
    ]
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    senders = make_engine(block_files=(path,)).lists.block.senders
    assert list(senders) == ["one.example", "two.example", "three.example", "a@b.example"]


@pytest.mark.parametrize(
    "line", ["192.0.2", "192.0.2.*", "a*@example.org", "example.org OK", "a.example,b.example"]
)
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "allow").write_text(f"example.net\n{line}\n")
    with pytest.raises(SpamfilterError, match="allow, line 2: "):
        make_engine(allow_files=(tmp_path / "allow",))


def test_a_hundred_thousand_entries(tmp_path):
    lines = (f"10.{n >> 8}.{n & 255}.0/24\nhost{n}.example\n" for n in range(50_000))
    (tmp_path / "block").write_text("".join(lines))
    engine = make_engine(block_files=(tmp_path / "block",))
    assert len(engine.lists.block) == 100_000
    assert decide(engine, 0, client="10.195.79.3").spam
    assert decide(engine, 0, sender="a@host49999.example").spam
    assert not decide(engine, 0, client="10.195.80.3", sender="a@host50000.example").spam


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('a@.<>()"\\;=, \t\xe9'), st.text('a@.<>":\xe9'))
def test_no_header_or_sender_raises_or_earns_an_allow(text, sender):
    raw = f"{OURS}{text}\nFrom: {text}\n\nHello.\n".encode()
    assert decide(VERIFIED, 50, raw=raw, sender=sender).spam


@pytest.mark.parametrize(
    "author",
    [
        "a(x)@(y)bad.example",
        "a@(y((x))z)bad.example",
        "a @ bad.example",
        "a@bad . example",
        "Deals :( <a@bad.example>",
        "Deals :( <a@bad.example> :)",
        '5" nails <a@bad.example>',
        '5" nails <a@bad.example> 6"',
        "=?utf-8?q?Deals_(?= <a@bad.example> (x)",
        '"' + "\n ".join(["x" * 75] * 60) + '" <a@bad.example>',
        "<a@bad.example> (" + "\n ".join(["x" * 75] * 60) + ")",
        "a@bad.example" + ", b@good.example" * 30,
        "," * 5000 + "a@bad.example",
        "Team: a@bad.example;",
        "=?utf-8?q?Deals_=3Ca@bad.example=3E?=",
        "<@relay.example:a@bad.example>",
        "<a@bad.example",
        '"a b"@BAD.example.',
        "b@good.example\nFrom: a@bad.example",
    ],
    ids=lambda author: author[:30],
)
def test_a_block_finds_the_author_however_it_is_written(author):
    raw = f"From: {author}\nSubject: Hello\n\nHello.\n".encode()
    assert decide(make_engine(block=("bad.example",)), 0, raw=raw).rule == "block:bad.example"


@pytest.mark.parametrize("author", ["a@notbad.example", "bad.example <a@good.example>"])
def test_a_block_leaves_other_authors_alone(author):
    raw = f"From: {author}\nSubject: Hello\n\nHello.\n".encode()
    assert not decide(make_engine(block=("bad.example",)), 0, raw=raw).spam
