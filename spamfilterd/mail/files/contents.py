"""What was read of one attached file, and the form in which the ledger keeps that in its place."""

import msgspec

from spamfilterd.mail.limits import Budget

KEPT_MARK = b"SPAMFILTERD-KEPT-1\n"


class Contents(msgspec.Struct, omit_defaults=True):
    """These are stored, so a field may be added but not changed."""

    names: list[bytes] = msgspec.field(default_factory=list)  # of the files inside it
    urls: list[str] = msgspec.field(default_factory=list)
    text: str = ""
    html: str = ""
    message: bytes = b""  # a MIME entity that it wraps


def as_kept(contents: Contents) -> bytes:
    return KEPT_MARK + msgspec.msgpack.encode(contents).hex().encode()


def from_kept(data: bytes, budget: Budget) -> Contents | None:
    """A sender can write this form too. That gains nothing, since no client can open it."""
    try:
        found = msgspec.msgpack.decode(
            bytes.fromhex(data[len(KEPT_MARK) :].decode()), type=Contents
        )
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    found.names = list(budget.each_step(found.names))
    found.urls = list(budget.each_step(found.urls))
    return found
