"""DKIM: which domains have signed a message (RFC 6376).

A signature never passes with rsa-sha1, with a weak key, with a From field that it does not cover,
or with text after the length that it names (`l=`). Never raises. Of the first MAX_SIGNATURE_FIELDS
signatures, MAX_SIGNATURES are verified, those of the author's domain first.
"""

import re
from binascii import a2b_base64
from contextlib import suppress

from spamfilterd.checks.answers import Dns, NoAnswer, is_domain
from spamfilterd.checks.dkim_canonical import Fields, SignedMessage
from spamfilterd.checks.dkim_keys import ED25519, RSA, parse_keys
from spamfilterd.checks.dkim_tags import REQUIRED_TAGS, SIGNATURE_FIELD, parse_tags
from spamfilterd.checks.results import Result
from spamfilterd.mail.addresses import MAX_FIELD_BYTES, ascii_domain
from spamfilterd.mail.domains import is_within, registered_domain
from spamfilterd.mail.headers import Buffer

MAX_SIGNATURE_FIELDS = 20
MAX_SIGNATURES = 5
MAX_SIGNED_NAMES = 1000
CLOCK_SLACK_SECONDS = 3600
_FORMS = (b"simple", b"relaxed")
_SIGNATURE_VALUE = re.compile(rb"([:;]\s*+b\s*+=)[^;]*+")
_SUBJECT_TAG = re.compile(rb"\[[^\[\]]{1,100}\]\s")
_ADDED_BY_LISTS = (b"list-", b"sender", b"reply-to", b"precedence", b"errors-to")


class Signature:
    def __init__(self, message: SignedMessage, field: bytes) -> None:
        self._message, self._field = message, field
        self._tags: dict[bytes, bytes] = {}
        if len(field) <= MAX_FIELD_BYTES:
            with suppress(ValueError):
                self._tags = parse_tags(field.partition(b":")[2])
        domain = self._name(b"d")
        self.domain = domain if is_domain(domain) else ""
        self._key_name = f"{self._name(b's')}._domainkey.{domain}"
        self._identity = self._name(b"i").rpartition("@")[2] or domain
        self._signed_names = self._tags.get(b"h", b"").lower().split(b":")
        header_form, _, body_form = self._tags.get(b"c", b"simple").lower().partition(b"/")
        self._forms = (header_form, body_form or b"simple")
        self._is_usable = False
        self._result: Result | None = None
        self._was_signed: bool | None = None

    def check_without_key(self, now: float) -> None:
        """Settle the result if the signature is unusable, or if the body has changed."""
        try:
            problem = self._problem(now)
            self._is_usable = not problem
            problem = problem or self._body_problem()
        except ValueError:
            problem = "malformed"
        if problem:
            self._result = Result("dkim", "fail", self.domain, reason=problem)

    def verify(self, dns: Dns) -> Result:
        """A pass, a fail, or a temperror that a later call may settle."""
        if self._result is None:
            try:
                problem = self._key_problem(dns, self._message.fields)
            except NoAnswer:
                return Result("dkim", "temperror", self.domain)
            self._result = Result(
                "dkim", "fail" if problem else "pass", self.domain, reason=problem
            )
        return self._result

    def was_signed_before_a_list(self, dns: Dns) -> bool:
        """Whether the signature fits the header, with or without what mailing lists add to it.

        This shows that the domain did send such a message, whatever has become of its body.
        Raises NoAnswer.
        """
        if self._was_signed is None:
            self._was_signed = self._is_usable and any(
                not self._key_problem(dns, fields) for fields in _earlier(self._message.fields)
            )
        return self._was_signed

    def _name(self, tag: bytes) -> str:
        return ascii_domain(self._tags.get(tag, b"")[-1000:].decode(errors="replace"))

    def _problem(self, now: float) -> str:
        tags = self._tags
        if (
            not tags.keys() >= REQUIRED_TAGS
            or tags[b"v"] != b"1"
            or not self.domain
            or len(self._signed_names) > MAX_SIGNED_NAMES
            or not is_within(self._identity, self.domain)
            or self._forms[0] not in _FORMS
            or self._forms[1] not in _FORMS
            or b"dns/txt" not in tags.get(b"q", b"dns/txt").lower().split(b":")
        ):
            return "malformed"
        if tags[b"a"].lower() not in (RSA, ED25519):
            return "weak or unknown algorithm"
        if b"from" not in self._signed_names or len(self._message.fields.get(b"from", ())) != 1:
            return "not exactly one From field, signed"
        if b"x" in tags and int(tags[b"x"]) < now - CLOCK_SLACK_SECONDS:
            return "expired"
        return ""

    def _body_problem(self) -> str:
        digest, length = self._message.body_hash(self._forms[1] == b"relaxed")
        if b"l" in self._tags and int(self._tags[b"l"]) != length:
            return "body not signed in full"
        return "" if digest == a2b_base64(self._tags[b"bh"]) else "body changed"

    def _key_problem(self, dns: Dns, fields: Fields) -> str:
        keys = [
            key
            for key in dns.ask(self._key_name, "TXT").read(parse_keys)
            if key.algorithm == self._tags[b"a"].lower()
            and (key.covers_subdomains or self._identity == self.domain)
        ]
        if not keys:
            return "no usable key"
        try:
            value = a2b_base64(self._tags[b"b"], strict_mode=True)
        except ValueError:
            return "malformed"
        if (
            SIGNATURE_FIELD in self._signed_names
        ):  # it can have signed other signatures, but not itself
            others = [field for field in fields[SIGNATURE_FIELD] if field is not self._field]
            fields = fields | {SIGNATURE_FIELD: others}
        blank = _SIGNATURE_VALUE.sub(lambda match: match[1], self._field, 1)
        is_relaxed = self._forms[0] == b"relaxed"
        digest = self._message.header_digest(fields, self._signed_names, blank, is_relaxed)
        return "" if any(key.verifies(value, digest) for key in keys) else "header changed"


def read_signatures(raw: Buffer, author_domain: str, now: float) -> list[Signature]:
    message, author = SignedMessage(raw), registered_domain(author_domain)
    fields = message.fields.get(SIGNATURE_FIELD, [])[:MAX_SIGNATURE_FIELDS]
    signatures = [Signature(message, field) for field in fields]
    signatures.sort(key=lambda signature: not is_within(signature.domain, author))
    del signatures[MAX_SIGNATURES:]
    for signature in signatures:
        signature.check_without_key(now)
    return signatures


def _earlier(fields: Fields) -> list[Fields]:
    """The header as it is, and as it may have been before a list's Subject tag and fields."""
    subjects = [_SUBJECT_TAG.sub(b"", field, 1) for field in fields.get(b"subject", [])]
    bare = {name: found for name, found in fields.items() if not name.startswith(_ADDED_BY_LISTS)}
    return [fields, bare, fields | {b"subject": subjects}, bare | {b"subject": subjects}]
