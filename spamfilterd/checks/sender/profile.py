"""Who a message says that it is from, and how far that is proven. Never raises."""

import re
import unicodedata
from typing import Literal

from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender.vocabulary import LINKING_WORDS, ROLE_WORDS
from spamfilterd.checks.standing import Standing, StandingTable
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.headers import decode_header
from spamfilterd.mail.message import Message
from spamfilterd.mail.unicode import INVISIBLE, normalise

# Verified: the From domain vouched. Unverified: it was asked, and did not. Unchecked: not known.
Proof = Literal["VERIFIED", "UNVERIFIED", "UNCHECKED"]

MAX_NAME_CHARS = 200
REPUTABLE = (Standing.ESTABLISHED, Standing.MAJOR)

_SHORTEST_WORD = 3
_SEPARATOR = re.compile(r"[-._]")
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_HIDDEN_IN_WORD = re.compile(rf"[A-Za-z][{INVISIBLE}]+[A-Za-z]")
_STYLED_ALPHABET = re.compile(r"[\U0001d400-\U0001d7ff\u24b6-\u24e9\U0001f130-\U0001f189]{2}")


class Sender:
    """What several groups of signs need to know, worked out once."""

    def __init__(self, message: Message, facts: Facts, table: StandingTable) -> None:
        self.address, self.host = message.author.address, message.author.domain
        self.user = self.address.rpartition("@")[0][:64]
        self.is_mail_system = self.user in ("mailer-daemon", "postmaster")
        self.domain = registered_domain(self.host)
        self.label = self.domain.partition(".")[0]
        self.standing = table.of_host(self.host)
        # Some clients show the last From field, so proof for the first is then worth nothing.
        self.has_second_from = dict(message.headers).get(b"from") != message.fields.get(b"from")
        self.proof = "UNVERIFIED" if self.has_second_from else _proof(message, facts, self.domain)

        written = decode_header(message.author.name.encode(), message.charset)[:MAX_NAME_CHARS]
        self.name = normalise(written)[0]
        self.name_is_disguised = is_disguised(written)
        self.name_words = plain_words(self.name)
        # A list or a service that sends for someone calls itself "Someone via Service".
        self.sends_for_another = "via" in self.name_words[1:]
        if self.sends_for_another:
            self.name_words = self.name_words[: self.name_words.index("via", 1)]

        # Small established sites get their accounts stolen, so theirs must also look their own.
        self.is_vouched_for = self.proof == "VERIFIED" and (
            self.standing is Standing.MAJOR
            or (self.standing is Standing.ESTABLISHED and self._looks_its_own(message))
        )

    def _looks_its_own(self, message: Message) -> bool:
        return is_named_after(self.name_words, self.label) or any(
            self.owns(registered_domain(host))
            for host in message.link_hosts
            if host not in message.carried_hosts
        )

    def owns(self, domain: str) -> bool:
        """Whether a registered domain is the sender's own, or its namesake in another country."""
        return bool(self.label) and domain.partition(".")[0] == self.label


def plain_words(text: str) -> list[str]:
    """Words in lower case, without their accents."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.lower())


def is_named_after(words: list[str], part: str) -> bool:
    """Whether a part of an address is a name's words or initials, or holds one of its words."""
    squashed = _SEPARATOR.sub("", part)
    if not words or not squashed or squashed in ROLE_WORDS:
        return False
    if squashed in words:
        return True
    wholes = "".join(words), "".join([word[0] for word in words if word not in LINKING_WORDS])
    if len(squashed) >= _SHORTEST_WORD and any(squashed in whole for whole in wholes):
        return True
    telling = set(words) - ROLE_WORDS - LINKING_WORDS
    return any(len(word) >= _SHORTEST_WORD and word in squashed for word in telling)


def is_disguised(text: str) -> bool:
    if text.isascii():
        return False
    return normalise(text)[1] or bool(_HIDDEN_IN_WORD.search(text) or _STYLED_ALPHABET.search(text))


def _proof(message: Message, facts: Facts, domain: str) -> Proof:
    if any(registered_domain(passed) == domain for passed in facts.authenticated_domains()):
        return "VERIFIED"
    if facts.forwarded or (facts.incomplete and facts.dmarc != "fail"):  # honest mail's lot too
        return "UNCHECKED"
    # Receivers record different methods, and one that is missing might have passed.
    dkim_is_known = bool(facts.dkim) or b"dkim-signature" not in message.fields
    return "UNVERIFIED" if facts.dmarc == "fail" or (dkim_is_known and facts.spf) else "UNCHECKED"
