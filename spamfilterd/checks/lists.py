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
from spamfilterd.checks.networks import Networks
from spamfilterd.checks.recorded import authenticated_domains
from spamfilterd.mail import addresses
from spamfilterd.mail.limits import MAX_FIELD_BYTES
from spamfilterd.mail.message import Message
from spamfilterd.settings.load import Settings, read_text

UNVERIFIED = "unverified"
MAX_AUTHORS = 10
_NETWORK = re.compile(r"[^@]*[:/\[][^@]*|[0-9.*]+")
_COMMENT = re.compile(r"(?:^|\s)#.*")


class Listing(NamedTuple):
    """An entry that matched. The greatest of several wins."""

    narrowness: tuple[int, int]
    blocked: bool
    entry: str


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
    def __init__(self, settings: Settings) -> None:
        self.allow = AccessList("allow", settings.allow, settings.allow_files)
        self.block = AccessList("block", settings.block, settings.block_files)
        self.verifiers = {name.strip().lower() for name in settings.trusted_verifiers}
        self.is_empty = not self.allow and not self.block

    def match(self, message: Message, client: str | None, sender: str) -> Listing | None:
        found = [
            Listing((0, length), blocked, str(client))
            for blocked, entries in ((False, self.allow), (True, self.block))
            if (length := entries.networks.longest_match(client)) >= 0
        ]
        if self.allow.senders or self.block.senders:
            authors = [value for name, value in message.headers if name == b"from"]
            found += self._blocked_senders(authors, sender)
            found += self._allowed_senders(authors, message)
        return max(found, default=None)

    def _blocked_senders(self, authors: list[bytes], sender: str) -> Iterator[Listing]:
        claimed = [addresses.normalise(sender)]
        for field in authors[:MAX_AUTHORS]:
            claimed += addresses.all_mailboxes(field[-MAX_FIELD_BYTES:])[-MAX_AUTHORS:]
        for address in claimed:
            for key in addresses.lookup_keys(address):
                if key in self.block.senders:
                    yield _sender_listing(key, blocked=True)

    def _allowed_senders(self, authors: list[bytes], message: Message) -> Iterator[Listing]:
        # With a second From, seen or past the limit, a client may show one that we did not check.
        if len(authors) != 1 or len(authors[0]) > MAX_FIELD_BYTES or "headers" in message.limits:
            return
        author = addresses.sole_mailbox(authors[0])
        for key in addresses.lookup_keys(author):
            unverified = self.allow.senders.get(key)
            if unverified or (unverified is not None and self._is_aligned(author, key, message)):
                yield _sender_listing(key, blocked=False)

    def _is_aligned(self, author: str, key: str, message: Message) -> bool:
        """Whether the author's domain, a parent of it or anything in a listed domain vouched.

        This needs no list of public suffixes: a stranger's sibling or subdomain never counts.
        """
        domain = author.rpartition("@")[2]
        return any(
            addresses.is_within(domain, passed) or addresses.is_within(passed, key)
            for passed in authenticated_domains(message.headers, self.verifiers)
        )


def _sender_listing(key: str, blocked: bool) -> Listing:
    return Listing((2 if "@" in key else 1, len(key)), blocked, key)


def _lines(inline: Iterable[str], files: Iterable[Path]) -> Iterator[tuple[Path | None, int, str]]:
    for entry in inline:
        yield None, 0, entry
    for path in files:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            yield path, number, line
