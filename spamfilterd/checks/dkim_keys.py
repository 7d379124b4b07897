"""DKIM's public keys, RSA and Ed25519 (RFC 6376 section 3.6, RFC 8301 and RFC 8463).

Never raises. The limits on a key's size bound the work of one verification.
"""

from binascii import a2b_base64
from contextlib import suppress
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.asymmetric.utils import Prehashed
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from spamfilterd.checks.answers import Records
from spamfilterd.checks.dkim_tags import parse_tags

MIN_RSA_BITS = 1024
MAX_RSA_BITS = 8192
MAX_EXPONENT_BITS = 64
MAX_KEYS = 3  # under one selector, where there should be one
RSA, ED25519 = b"rsa-sha256", b"ed25519-sha256"
_PADDING, _HASHED = PKCS1v15(), Prehashed(SHA256())


class Key(NamedTuple):
    algorithm: bytes
    public: RSAPublicKey | Ed25519PublicKey
    covers_subdomains: bool

    def verifies(self, signature: bytes, digest: bytes) -> bool:
        try:
            if self.algorithm == RSA:
                self.public.verify(signature, digest, _PADDING, _HASHED)  # type: ignore[call-arg]
            else:
                self.public.verify(signature, digest)  # type: ignore[call-arg]
        except (InvalidSignature, ValueError):
            return False
        return True


def parse_keys(records: Records) -> list[Key]:
    """The usable keys among a selector's TXT records. A revoked or weak key is not usable."""
    keys = []
    for record in [record for record in records if "p" in record][:MAX_KEYS]:
        with suppress(ValueError, KeyError, UnsupportedAlgorithm):
            keys.append(_key(parse_tags(record.encode("latin-1"))))
    return keys


def _key(tags: dict[bytes, bytes]) -> Key:
    def listed(name: bytes, default: bytes) -> set[bytes]:
        return set(tags.get(name, default).lower().split(b":"))

    if (
        tags.get(b"v", b"DKIM1") != b"DKIM1"
        or b"sha256" not in listed(b"h", b"sha256")
        or not listed(b"s", b"*") & {b"*", b"email"}
    ):
        raise ValueError("the key is for something else")
    data = a2b_base64(tags[b"p"] + b"==")  # keys are often published without their padding
    kind, covers_subdomains = tags.get(b"k", b"rsa").lower(), b"s" not in listed(b"t", b"")
    if kind == b"ed25519":
        return Key(ED25519, Ed25519PublicKey.from_public_bytes(data), covers_subdomains)
    public = load_der_public_key(data)
    if (
        kind != b"rsa"
        or not isinstance(public, RSAPublicKey)
        or not MIN_RSA_BITS <= public.key_size <= MAX_RSA_BITS
        or public.public_numbers().e.bit_length() > MAX_EXPONENT_BITS
    ):
        raise ValueError("the key is of an unusable kind or size")
    return Key(RSA, public, covers_subdomains)
