"""What the history keeps of one message, and how to ask for it. Light to import.

An entry is stored as a MessagePack array. So the order of its fields is part of the store's format:
add a new one at the end, with a default.
"""

from typing import NamedTuple

from msgspec import Struct

from spamfilterd.base import ids
from spamfilterd.checks.facts import Facts
from spamfilterd.model.evidence import Evidence

MAX_PAGE = 1000
MAX_RECIPIENTS = 1000  # as many as Postfix accepts for one message by default
MAX_TEXT_CHARS = 320  # of the Subject, a name or an address


class Entry(Struct, array_like=True, gc=False):
    id: str
    verdict: str  # ham, spam, skipped or error
    action: str  # the one that we took
    queue_id: str = ""
    message_id: str = ""
    client: str = ""
    helo: str = ""
    login: str = ""
    sender: str = ""  # the envelope's
    recipients: list[str] = []
    author: str = ""  # the address in From
    author_name: str = ""
    subject: str = ""
    size: int = 0
    is_outbound: bool = False
    rule: str = ""  # what decided the action, or why there is no score
    would: str = ""  # the action that the verdict called for, if we took another
    score: float | None = None
    required: float | None = None
    tests: tuple[str, ...] = ()
    facts: Facts | None = None
    evidence: list[Evidence] = []
    model_id: str = ""
    limits: tuple[str, ...] = ()  # those that the message went past
    other: str = ""  # in a trial, the old filter's verdict: ham, spam or none

    @property
    def time(self) -> float:
        return ids.time_of(int(self.id, 16))


class Query(NamedTuple):
    """All of it must hold. The first three are pieces of text, in any letter case."""

    sender: str = ""  # in the name or address of From, or in the envelope's sender
    recipient: str = ""
    subject: str = ""
    queue_id: str = ""
    action: str = ""
    verdict: str = ""
    since: float | None = None
    until: float | None = None
    other: str = ""  # the old filter's verdict in a trial


class Request(Struct, frozen=True):
    """One page of a search, or of the entries with an id or queue id, for the admin."""

    query: Query
    id: str | None = None
    before: str = ""
    limit: int = MAX_PAGE


class Answer(Struct, frozen=True):
    entries: list[Entry]
    next: str
    is_kept: bool  # whether a history is kept at all
