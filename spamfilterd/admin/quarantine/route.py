"""The way back into the MTA, for released mail and digests: SMTP, which works from the sandbox.

Unless `release_smtp` is set, mail goes to the address at which held mail arrived. It then meets
every other filter that it would have met. Raises Refused if the MTA certainly has not taken the
message, and Unconfirmed if it may have. Each reply is awaited for a bounded time.
"""

import contextlib
import re
import smtplib
import socket
from collections.abc import Iterator

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.held_mail import PASS_FIELD
from spamfilterd.mail.envelope import Envelope
from spamfilterd.settings.address import Address, parse_address
from spamfilterd.settings.load import Settings

USUAL_MTA = "127.0.0.1:25"
REPLY_SECONDS = 30.0
FILTERING_SECONDS = 300.0  # for the answer to the whole message, which a virus scanner may hold up
PASS_SECONDS = 3600.0
_NEEDS_TLS = 530


class Refused(SpamfilterError):
    """Nothing was delivered."""

    def __init__(self, text: str, is_permanent: bool = False) -> None:
        super().__init__(text)
        self.is_permanent = is_permanent


class RecipientRefused(Refused):
    """The route works, but will never take mail for this address."""


class Unconfirmed(SpamfilterError):
    """The whole message was sent, and no answer came."""


def route_for(settings: Settings, arrived_at: str) -> Address:
    return parse_address(settings.release_smtp or arrived_at or USUAL_MTA)


class Submission:
    """One SMTP session, for one message to one recipient."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._smtp = smtplib.SMTP(local_hostname=socket.gethostname(), timeout=REPLY_SECONDS)
        self._smtp.command_encoding = "utf-8"

    def __enter__(self) -> "Submission":
        try:
            with self._nothing_sent():
                self._smtp.sock = _connect(self.address)
                self._expect(self._smtp.getreply(), "the connection")
                self._expect(self._smtp.ehlo(), "our greeting")
        except Refused:
            self._smtp.close()
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with contextlib.closing(self._smtp), contextlib.suppress(OSError):
            if error is None:
                self._smtp.quit()

    def pose_as(self, envelope: Envelope) -> None:
        """Let the other filters see the original client, if the MTA allows that."""
        if envelope.client and self._smtp.has_extn("xclient"):
            address = f"IPV6:{envelope.client}" if ":" in envelope.client else envelope.client
            is_plain = re.fullmatch(r"[\w.-]+", envelope.client_name, re.ASCII)
            name = envelope.client_name if is_plain else "[UNAVAILABLE]"
            with self._nothing_sent():
                self._expect(self._smtp.docmd(f"XCLIENT ADDR={address} NAME={name}"), "XCLIENT")
                self._expect(self._smtp.ehlo(), "our greeting")

    def begin(self, sender: str, recipient: str) -> None:
        """Addresses go as they came: smtplib's own methods would parse and respell them."""
        smtp = self._smtp
        command = f"MAIL FROM:<{sender}>" + " BODY=8BITMIME" * smtp.has_extn("8bitmime")
        if not (sender + recipient).isascii() and smtp.has_extn("smtputf8"):
            command += " SMTPUTF8"
        with self._nothing_sent():
            reply = smtp.docmd(command)
            if reply[0] == _NEEDS_TLS and smtp.has_extn("starttls"):
                smtp._host = self.address.host or "localhost"  # type: ignore[attr-defined]
                smtp.starttls()
                smtp.ehlo()
                reply = smtp.docmd(command)
            self._expect(reply, "the sender")
            reply = smtp.docmd(f"RCPT TO:<{recipient}>")
            self._expect(reply, "the recipient", RecipientRefused if reply[0] >= 500 else Refused)

    def send(self, token: str, content: bytes) -> None:
        """Send all but the closing dot, without which the MTA drops the message."""
        lines = re.sub(rb"\r?\n", b"\r\n", f"{PASS_FIELD}: {token}\n".encode() + content)
        with self._nothing_sent():
            self._expect(self._smtp.docmd("DATA"), "the message")
            assert self._smtp.sock
            self._smtp.sock.settimeout(FILTERING_SECONDS)
            self._smtp.send(lines.replace(b"\n.", b"\n..") + b"\r\n" * (lines[-2:] != b"\r\n"))

    def finish(self) -> None:
        try:
            reply = self._smtp.docmd(".")
        except OSError as error:
            raise Unconfirmed(f"the MTA at {self.address} did not answer: {error}") from None
        if reply[0] < 0:
            raise Unconfirmed(f"the MTA at {self.address} did not answer in SMTP")
        self._expect(reply, "the message")

    def abandon(self) -> None:
        """Hang up in place of `finish`."""
        self._smtp.close()

    def _expect(self, reply: tuple[int, bytes], what: str, kind: type[Refused] = Refused) -> None:
        if not 200 <= reply[0] < 400:
            text = " ".join(reply[1].decode(errors="replace").split())
            raise kind(
                f"the MTA at {self.address} refused {what}: {reply[0]} {text}", reply[0] >= 500
            )

    @contextlib.contextmanager
    def _nothing_sent(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Refused(f"cannot hand mail to the MTA at {self.address}: {cause}") from None


def _connect(address: Address) -> socket.socket:
    if not address.path:
        # An MTA's checks on strangers spare loopback, so come from there if it is on this host.
        loopback = "::1" if address.family == socket.AF_INET6 else "127.0.0.1"
        source = (loopback, 0) if _is_this_host(address) else None
        return socket.create_connection((address.host, address.port), REPLY_SECONDS, source)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(REPLY_SECONDS)
        connection.connect(address.path)
    except OSError:
        connection.close()
        raise
    return connection


def _is_this_host(address: Address) -> bool:
    """To reach one of its own addresses, the system sends from that address. No packet leaves."""
    with socket.socket(address.family, socket.SOCK_DGRAM) as trial:
        trial.connect(address.target)
        return bool(trial.getsockname()[0] == trial.getpeername()[0])
