"""DKIM signatures made and judged by dkimpy, which is independent of our own code."""

import re
from base64 import b64encode
from functools import cache

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

SIGNED_FIELDS = ("from", "to", "subject", "date", "message-id")


@cache
def _keys(selector):
    """The private key as dkimpy takes it, and the TXT record. The selector names the kind."""
    if selector == "ed":
        key = ed25519.Ed25519PrivateKey.generate()
        public = b64encode(key.public_key().public_bytes_raw()).decode()
        return b64encode(key.private_bytes_raw()), f"v=DKIM1; k=ed25519; p={public}"
    key = rsa.generate_private_key(65537, 2048)
    private = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    return private, rsa_record(key.public_key())


def rsa_record(public, form=serialization.PublicFormat.SubjectPublicKeyInfo):
    data = public.public_bytes(serialization.Encoding.DER, form)
    return f"v=DKIM1; k=rsa; p={b64encode(data).decode()}"


def key_records(*domains):
    """For PrivateDns: each domain's keys under the selectors "rsa" and "ed"."""
    return {
        f"{selector}._domainkey.{domain}": _keys(selector)[1]
        for domain in domains
        for selector in ("rsa", "ed")
    }


def crlf(raw):
    return re.sub(rb"\r?\n", b"\r\n", raw)


def sign(raw, domain, selector="rsa", forms="relaxed/relaxed", fields=SIGNED_FIELDS, **options):
    """The message with CRLF line ends, and a signature on top."""
    raw = crlf(raw)
    options.setdefault(
        "signature_algorithm", b"ed25519-sha256" if selector == "ed" else b"rsa-sha256"
    )
    signature = dkim.sign(
        raw,
        selector.encode(),
        domain.encode(),
        _keys(selector)[0],
        canonicalize=tuple(forms.encode().split(b"/")),
        include_headers=[name.encode() for name in fields],
        **options,
    )
    return signature + raw


def oracle_passes(raw, records, index=0):
    def look_up(name, timeout=0):
        return records.get(name.decode().lower().rstrip("."), "").encode()

    try:
        return dkim.DKIM(crlf(raw)).verify(index, dnsfunc=look_up)
    except dkim.DKIMException:
        return False
