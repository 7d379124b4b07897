"""What workers report to the learner. Light to import. Each kind of record has a tag of its own."""

import time

import msgspec

from spamfilterd.mail import addresses, threads
from spamfilterd.mail.envelope import Envelope

MAX_RECIPIENTS = 200  # of one message; the others are only counted


class SentMail(msgspec.Struct, frozen=True, tag="sent"):
    """An outbound message."""

    time: float
    account: str
    users: list[str]  # the names by which its sender gets mail
    recipients: list[str]
    more_recipients: int = 0
    message_id: str = ""
    is_automatic: bool = False
    score: float | None = None


Record = SentMail


def sent_mail(envelope: Envelope, fields: dict[bytes, bytes], score: float | None) -> SentMail:
    """`fields` holds the first header field of each name."""

    def people(*names: str) -> list[str]:
        found = (threads.person(name[: addresses.MAX_ADDRESS_CHARS]) for name in names if name)
        return list(dict.fromkeys(found))

    author = addresses.first_mailbox(fields.get(b"from", b"")).address
    return SentMail(
        time.time(),
        threads.account_of(envelope),
        people(envelope.sender, author, envelope.user),
        people(*envelope.recipients[:MAX_RECIPIENTS]),
        max(len(envelope.recipients) - MAX_RECIPIENTS, 0),
        next(iter(threads.message_ids(fields.get(b"message-id", b""))), ""),
        threads.is_automatic(fields, envelope),
        score,
    )
