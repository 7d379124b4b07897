"""What an MTA tells a milter, and what we answer, whichever engine carries them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Literal

from msgspec import Struct

from spamfilterd.policy.marks import Field
from spamfilterd.protocols.milter.options import SERVER_MACROS
from spamfilterd.settings.address import Address

QUARANTINE_REASON = "held as spam by spamfilterd"


class Connect(Struct):
    """A new SMTP client."""

    host: str
    address: str = ""  # empty if the MTA knows none
    port: int = 0
    macros: bytes = b""  # names and values, each ending in NUL; taken apart only for held mail

    def server(self) -> str:
        """The HOST:PORT at which the MTA took this connection, or "" if it has not said."""
        words = self.macros.decode(errors="replace").split("\0")
        values = dict(zip(words[::2], words[1::2], strict=False))
        port, *hosts = (values.get(name, "") for name in SERVER_MACROS)
        for host in (*hosts, "127.0.0.1") if port.isdecimal() and 0 < int(port) < 65536 else ():
            with suppress(ValueError):
                address = ip_address(host.lower().removeprefix("ipv6:"))
                if not address.is_unspecified:
                    return Address(host=str(address), port=int(port)).host_port
        return ""


class Helo(Struct):
    name: str


class Mail(Struct):
    """A message begins."""

    sender: bytes
    login: str = ""


class Recipient(Struct):
    address: bytes


class HeaderFields(Struct):
    """Some of the fields, in order. A value is all that followed the colon, folded with LF."""

    fields: list[tuple[bytes, bytes]]


class BodyChunk(Struct):
    data: bytes


class EndOfMessage(Struct):
    """The MTA now waits for an Answer."""

    queue_id: str = ""


class Abort(Struct):
    """The message under way, if there is one, is given up."""


class Send(Struct):
    """A reply that the protocol itself calls for."""

    data: bytes


class Quit(Struct):
    """The MTA has done with the connection."""


MessageEvent = Connect | Helo | Mail | Recipient | HeaderFields | BodyChunk | Abort
Event = MessageEvent | EndOfMessage | Send | Quit


class Answer(Struct):
    """What becomes of a message. Fields are numbered from 1 among those of the same name."""

    action: Literal["accept", "tag", "quarantine", "reject", "tempfail"] = "accept"
    refusal: tuple[str, str, str] | None = None  # the SMTP code, the enhanced code and the text
    removals: Iterable[tuple[str, int]] = ()  # name and number, in the order to send them
    subjects: Sequence[tuple[int, str]] = ()  # number and new value
    fields: Sequence[Field] = ()  # to insert, top first
    is_taken: bool = False  # we have stored it, so the MTA drops it and tells the client 250
