"""Which of the labelled mail is wanted: what came since a date, and a random sample of that.

The sample is the messages whose sources have the least hashes, so it is the same in each run, and
most files of a large server need not be opened. Its messages wait in an unlinked temporary file.
"""

import heapq
import os
import tempfile
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple

from spamfilterd.mail.headers import split_headers
from spamfilterd.mail.message import Message


class Labelled(NamedTuple):
    source: str
    raw: bytes
    spam: bool
    owner: str = ""  # the user whose mailbox it is from, in an import of whole mailboxes


class _Waiting(NamedTuple):
    rank: int  # negative, so that the heap's first is the next to go
    start: int
    size: int
    item: Labelled  # without its bytes


class Selection:
    def __init__(self, since: float | None = None, sample: int | None = None) -> None:
        self._since, self._sample = since, sample
        self._chosen: dict[bool, list[_Waiting]] = {False: [], True: []}

    def rules_out_file(self, path: str, spam: bool) -> bool:
        """For a Maildir's file, whose time of change is never before its delivery."""
        if self._ranks_too_low(path, spam):
            return True
        try:
            return self._since is not None and os.stat(path).st_mtime < self._since
        except OSError:
            return False  # reading it will say what is wrong

    def is_too_old(self, raw: bytes) -> bool:
        """A message with no date is kept."""
        if self._since is None:
            return False
        headers = split_headers(raw)[0]
        date = Message(raw, headers, dict(reversed(headers)), []).date
        return date is not None and date < self._since

    def sampled(self, mail: Iterable[Labelled]) -> Iterator[Labelled]:
        """At most the sample's size of each class, in the order in which they came."""
        if self._sample is None:
            yield from mail
            return
        self._chosen = {False: [], True: []}
        with tempfile.TemporaryFile() as spool:
            for item in mail:
                if not self._ranks_too_low(item.source, item.spam):
                    chosen = self._chosen[item.spam]
                    waiting = _Waiting(
                        _rank(item.source), spool.tell(), len(item.raw), item._replace(raw=b"")
                    )
                    (heapq.heappush if len(chosen) < self._sample else heapq.heapreplace)(
                        chosen, waiting
                    )
                    spool.write(item.raw)
            for waiting in sorted(
                self._chosen[False] + self._chosen[True], key=lambda one: one.start
            ):
                spool.seek(waiting.start)
                yield waiting.item._replace(raw=spool.read(waiting.size))

    def _ranks_too_low(self, source: str, spam: bool) -> bool:
        chosen = self._chosen[spam]
        return len(chosen) == self._sample and _rank(source) <= chosen[0].rank


def _rank(source: str) -> int:
    # A Maildir's file gets another name when its flags change.
    name = source.partition(":2,")[0].replace("/new/", "/cur/")
    return -int.from_bytes(blake2b(os.fsencode(name), digest_size=8).digest())
