"""Allow and block lists of client networks, sender addresses and domains.

Loading raises SpamfilterError, naming the file and line. Matching is a few hash look-ups for each
message, whatever the lists' length. The narrowest entry wins (address, domain, then network), and
between equals the block.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.networks import Networks
from spamfilterd.mail import addresses
from spamfilterd.mail.domains import is_within
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import decode_header
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings, read_text

UNVERIFIED = "unverified"
MAX_FROM_FIELDS = 3  # and the last, which some clients show
_NETWORK = re.compile(r"[^@]*[:/\[][^@]*|[0-9.*]+")
_NOT_IN_ADDRESS = re.compile(r"[<>(),;\s]+")
_COMMENT = re.compile(r"(?:^|\s)#.*")


class Listing(NamedTuple):
    """An entry that matched. The greatest of several wins."""

    narrowness: tuple[int, int]
    blocked: bool
    entry: str


class PackedList(NamedTuple):
    """A list that has been read and checked, as plain data."""

    networks: dict[int, list[bytes]]
    senders: dict[str, bool]


class AccessList:
    def __init__(self, setting: str, inline: Iterable[str], files: Iterable[Path]) -> None:
        self.networks = Networks()
        self.senders: dict[str, bool] = {}  # whether the entry waives authentication
        for path, number, line in _lines(inline, files):
            try:
                self._add(line)
            except ValueError as error:
                place = f"{path}, line {number}" if path else setting
                raise SpamfilterError(f"{place}: {error}") from None

    def __len__(self) -> int:
        return len(self.networks) + len(self.senders)

    def packed(self) -> PackedList:
        return PackedList(self.networks.packed(), self.senders)

    @classmethod
    def from_packed(cls, packed: PackedList) -> "AccessList":
        entries = cls("", (), ())
        entries.networks.add_packed(packed.networks)
        entries.senders = packed.senders
        return entries

    def _add(self, line: str) -> None:
        words = (_COMMENT.sub("", line) if "#" in line else line).lower().split()
        if not words:
            return
        if words[1:] not in ([], [UNVERIFIED]):
            raise ValueError(
                f"{line.strip()!r}: give one entry, then at most the word {UNVERIFIED}"
            )
        if _NETWORK.fullmatch(words[0]):
            self.networks.add(words[0])
        else:
            key = addresses.table_key(words[0])
            self.senders[key] = len(words) > 1 or self.senders.get(key, False)


class Lists:
    def __init__(
        self, settings: Settings, packed: tuple[PackedList, PackedList] | None = None
    ) -> None:
        """With the `packed` allow and block lists, no file is read."""
        if packed:
            self.allow, self.block = map(AccessList.from_packed, packed)
        else:
            self.allow = AccessList("allow", settings.allow, settings.allow_files)
            self.block = AccessList("block", settings.block, settings.block_files)
        self.is_empty = not self.allow and not self.block

    def match(self, message: Message, envelope: Envelope, facts: Facts) -> Listing | None:
        found = [
            Listing((0, length), blocked, str(envelope.client))
            for blocked, entries in ((False, self.allow), (True, self.block))
            if (length := entries.networks.longest_match(envelope.client)) >= 0
        ]
        if self.allow.senders or self.block.senders:
            from_fields = [value for name, value in message.headers if name == b"from"]
            found += self._blocked_senders(from_fields, envelope.sender)
            # With a second From, seen or past the limit, a client may show the unchecked one.
            if len(from_fields) == 1 and "headers" not in message.limits:
                found += self._allowed_senders(message.author, facts)
        return max(found, default=None)

    def _blocked_senders(self, from_fields: list[bytes], sender: str) -> Iterator[Listing]:
        """A block goes by whatever a client might show as the sender's address."""
        claimed = {addresses.normalise(sender)}
        for field in {*from_fields[:MAX_FROM_FIELDS], *from_fields[-1:]}:
            for mailbox in addresses.parse_mailboxes(field):
                claimed.add(mailbox.address)
                words = _NOT_IN_ADDRESS.split(decode_header(mailbox.name.encode()))
                in_name = [word for word in words if "@" in word][: addresses.MAX_MAILBOXES]
                claimed.update(map(addresses.normalise, in_name))
        for address in claimed:
            for key in addresses.lookup_keys(address):
                if key in self.block.senders:
                    yield _sender_listing(key, blocked=True)

    def _allowed_senders(self, author: addresses.Mailbox, facts: Facts) -> Iterator[Listing]:
        for key in addresses.lookup_keys(author.address) if author.is_well_formed else ():
            unverified = self.allow.senders.get(key)
            if unverified or (unverified is not None and _is_aligned(author.domain, key, facts)):
                yield _sender_listing(key, blocked=False)


def _is_aligned(domain: str, key: str, facts: Facts) -> bool:
    """Whether the author's domain, a parent of it or anything in a listed domain passed.

    This is stricter than DMARC: a stranger's sibling or subdomain never counts.
    """
    return any(
        is_within(domain, passed) or is_within(passed, key)
        for passed in facts.authenticated_domains()
    )


def _sender_listing(key: str, blocked: bool) -> Listing:
    return Listing((2 if "@" in key else 1, len(key)), blocked, key)


def _lines(inline: Iterable[str], files: Iterable[Path]) -> Iterator[tuple[Path | None, int, str]]:
    for entry in inline:
        yield None, 0, entry
    for path in files:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            yield path, number, line
