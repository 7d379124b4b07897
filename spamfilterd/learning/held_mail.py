"""What is kept about a held or rejected message besides its content. Light to import."""

import msgspec

from spamfilterd.checks.facts import Facts
from spamfilterd.mail.envelope import Envelope

PASS_FIELD = "X-Spam-Pass"  # carries the token with which our own mail gets past our own milter


class Details(msgspec.Struct, frozen=True, kw_only=True):
    """These are stored, so a new field needs a default."""

    envelope: Envelope  # without the recipients, who must not learn of each other
    mta: str = ""  # HOST:PORT at which it arrived, if the MTA said
    history_id: str = ""
    author: str = ""
    author_name: str = ""
    subject: str = ""
    score: float = 0.0
    rule: str = ""
    tests: tuple[str, ...] = ()
    facts: Facts = Facts()
    needs_admin: bool = False  # it was rejected, or stopped by one of the admin's rules


class HoldRequest(msgspec.Struct, frozen=True, kw_only=True):
    """From a worker to the learner. Its payload is the content."""

    details: Details
    recipients: list[str]
    queue_id: str
    checksum: str
    is_rejected: bool
    deadline: float  # after this time the worker has answered the MTA without us
