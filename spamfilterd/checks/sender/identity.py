"""Signs from the sender's authentication, standing and address."""

import re
from collections.abc import Iterator

from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender.brands import brand_in_address
from spamfilterd.checks.sender.profile import REPUTABLE, Sender
from spamfilterd.checks.sender.vocabulary import ABUSED_ENDINGS
from spamfilterd.checks.standing import Standing
from spamfilterd.mail.message import Message

# Six consonants in a row, or letters and digits that take turns.
_RANDOM = re.compile(r"[b-df-hj-np-tv-xz]{6}|[a-z]\d+[a-z]+\d+[a-z]+\d")
_CONSONANT_CLUSTER = re.compile(r"sch|ch|ck|th|ng|sz|cz|rz")  # one sound each, in some language
_SEVERAL_DIGITS = re.compile(r"\d\D*\d\D*\d")


def standing_signs(sender: Sender) -> Iterator[str]:
    """How well the domain is known, and whether it vouched for the message."""
    if sender.is_vouched_for:
        yield "SENDER_VOUCHED_FOR"
    if sender.standing is Standing.DISPOSABLE:
        yield "FROM_DISPOSABLE"
    elif sender.standing is Standing.SHARED_HOST:
        yield "FROM_SHARED_HOST"
    elif sender.standing is Standing.FREE_MAIL:
        yield f"{sender.proof}_FREE_MAIL"
    elif sender.standing is Standing.MAJOR and sender.proof == "VERIFIED":
        yield "VERIFIED_MAJOR_DOMAIN"
    elif sender.standing in REPUTABLE:
        yield f"{sender.proof}_ESTABLISHED_DOMAIN"
    else:
        yield f"{sender.proof}_LITTLE_KNOWN_DOMAIN"


def failure_signs(sender: Sender, facts: Facts) -> Iterator[str]:
    """A failed method does not count if the From domain vouched by another, or for a forwarder."""
    if sender.proof == "VERIFIED" or facts.forwarded:
        return
    if facts.dmarc == "fail":
        yield "DMARC_FAIL"
    if facts.spf in ("fail", "softfail"):
        yield f"SPF_{facts.spf.upper()}"
    if sender.proof == "UNVERIFIED" and "pass" not in (facts.dkim, facts.spf):
        yield "NO_AUTHENTICATION"


def address_signs(sender: Sender, message: Message) -> Iterator[str]:
    if sender.has_second_from:
        yield "FROM_SEVERAL"
    if sender.address and not message.author.is_well_formed:
        yield "FROM_MALFORMED"
    if sender.is_vouched_for:
        return
    if looks_random(sender.user):
        yield "FROM_RANDOM_USER"
    if _SEVERAL_DIGITS.search(sender.user):
        yield "FROM_NUMBERED_USER"
    if brand_in_address(sender):
        yield "FROM_IMITATES_BRAND"
    if sender.standing not in (Standing.LITTLE_KNOWN, Standing.SHARED_HOST):
        return
    if has_abused_ending(sender.domain):
        yield "FROM_ABUSED_TLD"
    if looks_random(sender.host):
        yield "FROM_RANDOM_DOMAIN"
    if _SEVERAL_DIGITS.search(sender.host[:100]):
        yield "FROM_DIGITS_IN_DOMAIN"
    if sender.host.count(".") - sender.domain.count(".") > 1:
        yield "FROM_DEEP_DOMAIN"


def has_abused_ending(domain: str) -> bool:
    return domain.rpartition(".")[2] in ABUSED_ENDINGS


def looks_random(name: str) -> bool:
    return "xn--" not in name and bool(_RANDOM.search(_CONSONANT_CLUSTER.sub("c", name[:100])))
