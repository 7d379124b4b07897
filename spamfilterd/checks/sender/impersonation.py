"""Signs that a stranger poses as the site itself, or as one of its people.

Building raises SpamfilterError for a mistake in `local_domains` or `protected_names`.
"""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.sender.links import Links
from spamfilterd.checks.sender.profile import Sender, plain_words
from spamfilterd.checks.sender.vocabulary import MACHINE_WORDS
from spamfilterd.checks.standing import Standing
from spamfilterd.mail.addresses import first_mailbox, lookup_keys, table_key
from spamfilterd.mail.domains import is_numeric, registered_domain
from spamfilterd.mail.message import Message
from spamfilterd.mail.unicode import normalise

OPENING_CHARS = 300  # honest mail names the recipient's address in its footer, if at all
SHORTEST_IMITATED_LABEL = 6  # of shorter ones, too many honest names differ by one letter

_PRIVATE_NETWORKS = ("10.", "127.", "192.168.", "[fd", *(f"172.{n}." for n in range(16, 32)))
_INTERNAL_ENDINGS = (".local", ".lan", ".internal", ".home", ".corp", ".home.arpa")
_LOOKS_THE_SAME = {"rn": "m", "vv": "w", "cl": "d", "0": "o", "1": "l", "i": "l", "-": ""}
_CONFUSABLE = re.compile("|".join(_LOOKS_THE_SAME))
_DOMAIN_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)+")


def read_local_domains(entries: Sequence[str]) -> frozenset[str]:
    """As registered domains, since a subdomain of ours is ours too."""
    try:
        keys = list(map(table_key, entries))
    except ValueError as error:
        raise SpamfilterError(f"local_domains: {error}") from None
    if address := next((key for key in keys if "@" in key), ""):
        raise SpamfilterError(f"local_domains: {address!r} is an address: give its domain")
    return frozenset(map(registered_domain, keys))


class ProtectedNames:
    """A name may be listed several times, once for each address of its owner."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._addresses: dict[frozenset[str], set[str]] = {}
        self._by_word: dict[str, list[frozenset[str]]] = {}
        for entry in entries:
            mailbox = first_mailbox(entry.encode())
            words = _name_words(normalise(mailbox.name)[0])
            if not words or entry.count("@") != 1 or not mailbox.address:
                raise SpamfilterError(f'protected_names: {entry!r} is not "Full Name <address>"')
            self._addresses.setdefault(words, set()).add(mailbox.address)
            self._by_word.setdefault(max(words), []).append(words)

    def owners(self, sender: Sender) -> set[str]:
        """The addresses that may use the sender's name. None if it is not protected."""
        words = _name_words(sender.name) if self._addresses else frozenset()
        names = (name for word in words for name in self._by_word.get(word, ()) if name <= words)
        return {address for name in names for address in self._addresses[name]}


def protected_name_signs(sender: Sender, facts: Facts, names: ProtectedNames) -> Iterator[str]:
    owners = names.owners(sender)
    if not owners or (sender.is_vouched_for and sender.sends_for_another):
        return
    is_owner = not owners.isdisjoint(lookup_keys(sender.address))
    if not is_owner or (sender.proof == "UNVERIFIED" and _has_failed(facts)):
        yield "PROTECTED_NAME"


def own_domain_sign(sender: Sender, facts: Facts) -> str:
    """For mail from one of our domains, in place of its standing."""
    if sender.proof == "VERIFIED":
        return "VERIFIED_OWN_DOMAIN"
    return "OWN_DOMAIN_FORGED" if _has_failed(facts) else f"OWN_DOMAIN_{sender.proof}"


def leads_away(sender: Sender, links: Links, replies_elsewhere: bool, own: Collection[str]) -> bool:
    """Whether mail in our name has something for a forger to gain.

    A site's printers and web servers fail its checks too. But their mail links to the site or to
    an address on its network, and only a contact form's asks for replies to go elsewhere.
    """
    strangers = [host for host in links.doubtful if not _may_be_ours(host, own)]
    is_machine = not MACHINE_WORDS.isdisjoint(plain_words(sender.user))
    return bool(strangers and (links.mislead or not links.own)) or (
        replies_elsewhere and not is_machine
    )


def forger_signs(
    sender: Sender, message: Message, facts: Facts, own: Collection[str]
) -> Iterator[str]:
    """For unproven mail in our name that leads away. If nothing was checked, it may be ours."""
    if sender.proof == "UNVERIFIED" or _has_failed(facts):
        yield "OWN_DOMAIN_LEADS_AWAY"
    yield from stranger_signs(sender, message, own)


def stranger_signs(sender: Sender, message: Message, own: Collection[str]) -> Iterator[str]:
    """For mail that is not taken to be our own."""
    may_imitate = sender.standing is Standing.LITTLE_KNOWN and sender.domain not in own
    if may_imitate and any(_imitates(sender, one) for one in own):
        yield "OWN_DOMAIN_IMITATED"
    is_service = sender.is_vouched_for and sender.standing is Standing.MAJOR
    if not is_service and not sender.sends_for_another and _mentions(sender.name, own):
        yield "OWN_DOMAIN_IN_NAME"
    if sender.is_vouched_for:
        return
    if _mentions(message.subject[:OPENING_CHARS], own):
        yield "RECIPIENT_IN_SUBJECT"
    opening = message.text[:OPENING_CHARS].lower()
    if b"in-reply-to" not in message.fields and any(f"@{domain}" in opening for domain in own):
        yield "RECIPIENT_IN_TEXT"


def _may_be_ours(host: str, own: Collection[str]) -> bool:
    if is_numeric(host):
        return host.startswith(_PRIVATE_NETWORKS)
    return "." not in host or host.endswith(_INTERNAL_ENDINGS) or registered_domain(host) in own


def _has_failed(facts: Facts) -> bool:
    return facts.dmarc == "fail" or (facts.spf in ("fail", "softfail") and not facts.forwarded)


def _name_words(name: str) -> frozenset[str]:
    return frozenset(map(_skeleton, plain_words(name)))


def _mentions(text: str, domains: Collection[str]) -> bool:
    text = text.lower().replace("_", ".")
    return any(
        f".{domain}." in f".{word}."
        for domain in domains
        if domain in text
        for word in _DOMAIN_WORD.findall(text)
    )


def _imitates(sender: Sender, own: str) -> bool:
    label, _, ending = own.partition(".")
    if sender.label == label:  # example.co for example.com, but not example.de
        return _is_one_edit_apart(sender.domain.partition(".")[2], ending) and len(ending) > 2
    if f".{own.replace('.', '-')}-" in f".{sender.host.replace('.', '-')}-":
        return True  # example.com.evil.test, or example-com.test
    theirs = _skeleton(_as_shown(sender.label))
    if theirs == _skeleton(_as_shown(label)):
        return True
    return len(label) >= SHORTEST_IMITATED_LABEL and _is_one_edit_apart(theirs, _skeleton(label))


def _as_shown(label: str) -> str:
    """An international label as a reader sees it, without its accents and look-alike letters."""
    if label.startswith("xn--"):
        with contextlib.suppress(UnicodeError):
            return "".join(plain_words(normalise(label[4:].encode().decode("punycode"))[0]))
    return label


def _skeleton(text: str) -> str:
    """The same for spellings that the eye takes for each other."""
    return _CONFUSABLE.sub(lambda match: _LOOKS_THE_SAME[match[0]], text)


def _is_one_edit_apart(first: str, second: str) -> bool:
    """By one letter changed, added or dropped, or by two neighbours swapped."""
    if first == second or abs(len(first) - len(second)) > 1:
        return False
    at = next(
        (i for i, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]), None
    )
    if at is None:
        return True
    first, second = first[at:], second[at:]
    is_swap = first[:2] == second[1::-1] and first[2:] == second[2:]
    return is_swap or first[1:] in (second[1:], second) or first == second[1:]
