"""Signs from the name that a mail client shows for the sender."""

import re
from collections.abc import Iterator

from spamfilterd.checks.sender.brands import brand_in_name
from spamfilterd.checks.sender.profile import Sender, is_named_after
from spamfilterd.checks.sender.vocabulary import ROLE_WORDS
from spamfilterd.checks.standing import Standing
from spamfilterd.mail.domains import registered_domain

_NAMED_HOST = re.compile(
    r"@([\w-]+\.[\w.-]+)|(?<![\w.@-])([\w-]+\.(?:com|net|org|co\.\w\w))\b(?!@)"
)
_SYMBOLS = re.compile(r"[_!$%*=<>{}~^#\ufffd\u2190-\u2bff\U0001f000-\U0001faff]|\w\.\w{3,}\.\w|--")


def name_signs(sender: Sender) -> Iterator[str]:
    if not sender.address:
        return
    if sender.name.lower() in ("", sender.address):
        yield "NAME_MISSING"
        return
    if sender.name_is_disguised:
        yield "NAME_DISGUISED"
    if brand_in_name(sender):
        yield "NAME_BORROWS_BRAND"
    elif sender.is_vouched_for:
        return
    elif fit := _fit(sender):
        yield fit
    if _SYMBOLS.search(sender.name):
        yield "NAME_HAS_SYMBOLS"
    hosts = (at or bare for at, bare in _NAMED_HOST.findall(sender.name.lower()))
    if not sender.sends_for_another and not all(sender.owns(registered_domain(h)) for h in hosts):
        yield "NAME_HOLDS_OTHER_ADDRESS"


def _fit(sender: Sender) -> str:
    """How the name relates to the address. One in another script cannot be compared with it."""
    words = [word for word in sender.name_words if word.isascii()]
    if not words or sender.is_mail_system:
        return ""
    if sender.standing is not Standing.FREE_MAIL and is_named_after(words, sender.label):
        return "NAME_FITS_DOMAIN"
    if is_named_after(words, sender.user):
        return "NAME_FITS_USER"
    if words == [sender.user]:  # as in Support <support@example.org>
        return ""
    if 2 * len(ROLE_WORDS.intersection(words)) >= len(words):
        return "NAME_OF_A_DEPARTMENT"
    return "" if sender.sends_for_another else "NAME_UNRELATED"
