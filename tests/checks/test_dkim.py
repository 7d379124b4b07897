"""DKIM, on signatures that dkimpy makes. Where we are stricter than dkimpy, the test says so."""

import hashlib
import re
import time
from base64 import b64encode
from unittest.mock import patch

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import PublicFormat
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given, settings
from hypothesis import strategies as st

from spamfilterd.checks import dkim, dkim_canonical
from spamfilterd.checks.dkim_keys import parse_keys
from tests.support.daemon import HAM
from tests.support.signing import crlf, key_records, oracle_passes, rsa_record, sign
from tests.support.verifying import FixedDns, verify

KEYS = key_records("example.org", "mailer.example")
KEY_NAME = "rsa._domainkey.example.org"
SIGNED = sign(HAM, "example.org")
CHANGES = [
    (b"", b""),
    (b"Tuesday", b"Monday"),
    (b"the draft", b"the \t draft"),
    (b"Tuesday?", b"Tuesday? "),
    (b"Tuesday?\r\n", b"Tuesday?\r\n\r\n\r\n"),
    (b"Tuesday?\r\n", b"Tuesday?\r\n \r\n"),
    (b"Tuesday?\r\n", b"Tuesday?\r\nA footer\r\n"),
    (b"Subject: Re:", b"SUBJECT:Re:\r\n\t"),
    (b"Re: notes", b"Re:\x0cnotes"),
    (b"Subject: ", b"Subject: [list] "),
    (b"To: user", b"X-New: field\r\nTo: user"),
    (b"To: user", b"Subject: above\r\nTo: user"),
    (b"Message-ID: <", b"Subject: below\r\nMessage-ID: <"),
    (b"From: Ada", b"From: boss@example.org\r\nFrom: Ada"),
    (b"q=dns/txt;", b"q=dns/txt; n=1;"),
]


@pytest.mark.parametrize("selector", ["rsa", "ed"])
@pytest.mark.parametrize("forms", ["relaxed/relaxed", "simple/simple", "relaxed/simple"])
def test_we_agree_with_dkimpy(selector, forms):
    signed, outcomes = sign(HAM, "example.org", selector, forms), []
    for old, new in CHANGES:
        assert old in signed
        raw = signed.replace(old, new, 1)
        outcomes.append(expected := "pass" if oracle_passes(raw, KEYS) else "fail")
        assert verify(raw, KEYS).dkim == expected, new
        assert verify(raw.replace(b"\r\n", b"\n"), KEYS).dkim == expected, new
    assert outcomes[:2] == ["pass", "fail"]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"a", b" ", b"\t", b"\r\n", b"\n", b"\r"])), st.integers(1, 9))
def test_the_body_hash_does_not_depend_on_the_chunks(pieces, size):
    body = b"".join(pieces) + b"\r\n"
    # The RFC's steps, one by one. dkimpy's differ on a carriage return that ends no line.
    simple = crlf(body)
    relaxed = re.sub(rb"[ \t]+", b" ", simple).replace(b" \r\n", b"\r\n")
    simple, relaxed = (re.sub(rb"(\r\n)*\Z", b"", text) + b"\r\n" for text in (simple, relaxed))
    relaxed = b"" if relaxed == b"\r\n" else relaxed
    if not re.search(rb"\r(?!\n)", body):
        assert [simple, relaxed] == [
            form.canonicalize_body(crlf(body)) for form in (Simple, Relaxed)
        ]
    with patch.object(dkim_canonical, "CHUNK_BYTES", size):
        message = dkim_canonical.SignedMessage(b"A: b\r\n\r\n" + body)
        for is_relaxed, text in ((False, simple), (True, relaxed)):
            assert message.body_hash(is_relaxed) == (hashlib.sha256(text).digest(), len(text))


@pytest.mark.parametrize("forms", ["relaxed/relaxed", "simple/simple"])
def test_a_message_without_a_body(forms):
    raw = sign(b"From: ada@example.org\n\n", "example.org", forms=forms)
    assert verify(raw, KEYS).dkim == verify(raw[:-2], KEYS).dkim == "pass"


def test_what_dkimpy_lets_pass_and_we_do_not():
    sha1 = sign(HAM, "example.org", signature_algorithm=b"rsa-sha1")
    with_length = sign(HAM, "example.org", length=True)
    assert verify(with_length, KEYS).dkim == "pass"
    for raw in (sha1, with_length + b"Click here\r\n"):
        assert oracle_passes(raw, KEYS)
        assert verify(raw, KEYS).dkim == "fail"


def test_from_must_be_signed():
    with patch("dkim.DKIM.sign", autospec=True, side_effect=_sign_without_from):
        raw = sign(HAM, "example.org")
    assert oracle_passes(raw, KEYS)
    assert verify(raw, KEYS).dkim == "fail"


def _sign_without_from(signer, selector, domain, key, **_options):
    from dkim import CanonicalizationPolicy, parse_pem_private_key

    digest = hashlib.sha256(Relaxed.canonicalize_body(signer.body)).digest()
    tags = {
        b"v": b"1", b"a": b"rsa-sha256", b"c": b"relaxed/relaxed", b"d": domain, b"s": selector,
        b"h": b"to", b"bh": b64encode(digest), b"b": b"0" * 60,
    }  # fmt: skip
    signer.hasher, signer.signature_algorithm = hashlib.sha256, b"rsa-sha256"
    policy = CanonicalizationPolicy.from_c_value(b"relaxed/relaxed")
    private = parse_pem_private_key(key)
    value = signer.gen_header(list(tags.items()), [b"to"], policy, b"DKIM-Signature", private)
    return b"DKIM-Signature: " + value


def test_text_cannot_be_slipped_in_after_the_header():
    assert verify(SIGNED.replace(b"\r\n\r\n", b"\r\nClick here\r\n\r\n"), KEYS).dkim == "fail"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("v=DKIM1; k=rsa;", "", "pass"),
        ("k=rsa;", "h=sha1:sha256; s=email; t=y:s; n=a note;", "pass"),
        ("k=rsa;", "h=sha1;", "fail"),
        ("k=rsa;", "s=tlsrpt;", "fail"),
        ("k=rsa;", "k=ed25519;", "fail"),
        ("DKIM1", "DKIM2", "fail"),
        ("p=", "p=; old=", "fail"),
        ("p=M", "p=", "fail"),
    ],
)
def test_key_records(old, new, expected):
    assert verify(SIGNED, {KEY_NAME: KEYS[KEY_NAME].replace(old, new, 1)}).dkim == expected


def test_key_sizes_and_forms():
    def is_usable(bits, *form):
        public = rsa.RSAPublicNumbers(65537, (1 << bits) - 1).public_key()
        return bool(parse_keys((rsa_record(public, *form),)))

    assert [is_usable(bits) for bits in (1023, 1024, 8192, 8193)] == [False, True, True, False]
    assert is_usable(2048, PublicFormat.PKCS1)


def test_the_identity_lies_within_the_domain():
    raw = sign(HAM, "example.org", identity=b"ada@team.example.org")
    assert verify(raw, KEYS).dkim == "pass"
    assert verify(raw, {KEY_NAME: KEYS[KEY_NAME] + "; t=s"}).dkim == "fail"
    assert verify(sign(HAM, "example.org", identity=b"@notexample.org"), KEYS).dkim == "fail"


def test_an_expired_signature_fails_without_a_look_up():
    raw = SIGNED.replace(b"v=1;", b"v=1; x=%d;" % (time.time() - 7200))
    (signature,) = dkim.read_signatures(raw, "example.org", time.time())
    assert signature.verify(None).reason == "expired"


def test_a_signature_may_cover_an_earlier_one():
    with patch("dkim.DKIM.SHOULD_NOT", ()):
        raw = sign(SIGNED, "mailer.example", fields=("from", "dkim-signature"))
    assert verify(raw, KEYS).dkim_domains == ("example.org", "mailer.example")


def test_many_signatures_cost_one_hash_and_do_not_crowd_out_the_authors():
    other = sign(HAM, "mailer.example").removesuffix(crlf(HAM))
    dns = FixedDns(KEYS)
    with patch.object(dkim_canonical, "_hash_body", wraps=dkim_canonical._hash_body) as hashing:
        assert "example.org" in verify(other * 15 + SIGNED, dns).dkim_domains
    assert hashing.call_count == 1
    assert sum("_domainkey" in name for name in dns.asked) == dkim.MAX_SIGNATURES


def test_a_key_that_cannot_be_fetched_is_no_failure():
    broken = sign(HAM + b"x", "mailer.example").removesuffix(crlf(HAM) + b"x")
    facts = verify(broken + SIGNED, FixedDns(KEYS, dead=["example.org"]))
    assert (facts.dkim, facts.incomplete) == ("", True)
    assert (verify(SIGNED, {}).dkim, verify(HAM, {}).dkim) == ("fail", "none")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from("abcdhilqstvx"), st.text("a9.@:;=/-\xe9 \0", max_size=6), st.booleans())
def test_no_tag_raises_or_passes(name, value, is_replaced):
    raw = re.sub(rb"\b%s=[^;]*;" % name.encode(), b"", SIGNED, count=1) if is_replaced else SIGNED
    raw = raw.replace(b":", f": {name}={value};".encode(), 1)
    assert verify(raw, KEYS).dkim == "fail"
