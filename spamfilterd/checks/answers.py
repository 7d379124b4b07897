"""DNS as the checks see it: answers that are at hand, and no way to wait for one.

A check asks for what it needs, and treats a missing answer as DNS trouble. Whoever runs it notes
the questions, fetches the answers and runs it again (see `lookups.inquiry`). So the checks do no
I/O, and with a warm cache they are plain function calls.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar

from spamfilterd.mail.domains import MAX_NAME_CHARS

RecordType = Literal["A", "AAAA", "MX", "PTR", "TXT"]
Records = tuple[str, ...]  # addresses, lower-case host names, or each TXT record's strings joined
Parsed = TypeVar("Parsed")

_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z0-9_-]{1,63}")


class NoAnswer(Exception):
    """The answer is not at hand. This says nothing about the name."""


class Answer:
    """A name that does not exist has no records."""

    __slots__ = ("_parsed", "records")

    def __init__(self, records: Records = ()) -> None:
        self.records = records
        self._parsed: dict[object, Any] = {}

    def read(self, parse: Callable[[Records], Parsed]) -> Parsed:
        """What `parse` makes of the records. That is kept for as long as the answer is cached."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self.records)
        parsed: Parsed = self._parsed[parse]
        return parsed


NO_RECORDS = Answer()


class Dns(Protocol):
    """Names are in lower case, without a final dot. One that DNS cannot hold does not exist."""

    def ask(self, name: str, kind: RecordType) -> Answer:
        """Raises NoAnswer."""

    def expect(self, name: str, kind: RecordType) -> None:
        """Say that this will probably be asked, so that it can be fetched meanwhile."""


def ask_all(dns: Dns, names: list[str], kind: RecordType) -> list[Answer]:
    """The answers for several names, which are fetched side by side. Raises NoAnswer."""
    try:
        return [dns.ask(name, kind) for name in names]
    except NoAnswer:
        for name in names:
            dns.expect(name, kind)
        raise


def is_domain(name: str) -> bool:
    """Whether mail could come from this name. If so, it is also safe to put in a header."""
    return len(name) <= MAX_NAME_CHARS and _DOMAIN.fullmatch(name) is not None
