"""The MTA's side of the milter protocol, for health probes, `doctor`, the demo and tests.

Raises OSError if the filter is unreachable, silent for `timeout` seconds or answers out of turn.
"""

import re
import socket
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from spamfilterd.settings.address import parse_address

# No client can get this name from the DNS. The daemon neither counts nor logs its mail.
PROBE_HOST = "(spamfilterd probe)"
PROBE_MESSAGE = b"From: probe@localhost\r\nSubject: Probe\r\n\r\nIs the filter well?\r\n"

_OFFER = struct.pack("!III", 6, 0x1FF, 0x1FFFFF)  # version 6, with every action and stage
_LEADING_SPACE = 0x100000  # header values keep the space after the colon, both ways
_MAX_CHUNK = 65535
_MAX_VALUE = 60000  # where Postfix cuts a header
# For each command, the flag that leaves it out and the flag that leaves out its reply.
_STAGES = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
}
_ACTIONS = {b"a": "accept", b"c": "accept", b"r": "reject", b"t": "tempfail", b"d": "discard"}
_HEAD = re.compile(rb"(?:From .*\n)?((?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+(?:\n|\Z))*+)\n?")
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:(.*+(?>\n[ \t].*+)*+)")


@dataclass
class FilterAnswer:
    action: str = "accept"  # or quarantine, discard, reject, tempfail
    text: str = ""  # the SMTP reply, if the filter set one
    headers: dict[str, str] = field(default_factory=dict)  # added or changed, top first
    removed: list[tuple[str, int]] = field(default_factory=list)


class MilterClient:
    """One connection, which may carry many messages. `client` None makes it a probe."""

    def __init__(
        self,
        address: str,
        client: str | None = "192.0.2.1",
        port: int = 40000,
        timeout: float = 60,
        helo: str = "client.example",
    ) -> None:
        place = parse_address(address)
        self._socket = socket.socket(place.family)
        self._stream = self._socket.makefile("rb")
        self._unsent: list[bytes] = []
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(place.target)
            self._queue(b"O", _OFFER)
            command, options = self._receive()
            if command != b"O" or len(options) < len(_OFFER):
                raise ConnectionError("it does not speak the milter protocol")
            self._flags = int.from_bytes(options[8:12])
            if client is None:
                self._step(b"C", PROBE_HOST.encode() + b"\0U")
            else:
                family = b"6" if ":" in client else b"4"
                self._step(b"C", b"client\0%b%b%b\0" % (family, port.to_bytes(2), client.encode()))
                self._step(b"H", helo.encode(errors="surrogateescape") + b"\0")
        except OSError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()
        self._socket.close()

    def send(
        self,
        raw: bytes,
        sender: str = "sender@example.org",
        recipients: Sequence[str] = ("user@example.net",),
        macros: Mapping[str, str] | None = None,
    ) -> FilterAnswer:
        self.begin(raw, sender, recipients, macros)
        return self.finish()

    def begin(
        self,
        raw: bytes,
        sender: str = "sender@example.org",
        recipients: Sequence[str] = ("user@example.net",),
        macros: Mapping[str, str] | None = None,
    ) -> None:
        """Send all of a message but its end."""
        pairs = "".join(f"{name}\0{value}\0" for name, value in (macros or {}).items())
        self._queue(b"D", b"M" + pairs.encode(errors="surrogateescape"))
        for command, address in [(b"M", sender), *((b"R", name) for name in recipients)]:
            self._step(command, f"<{address}>\0".encode(errors="surrogateescape"))
        self._step(b"T")
        raw = raw.replace(b"\r\n", b"\n")
        head = _HEAD.match(raw)
        assert head  # the pattern matches the empty string
        for name, value in _FIELD.findall(head[1].replace(b"\0", b"")):
            if not self._flags & _LEADING_SPACE:
                value = value.removeprefix(b" ")
            self._step(b"L", b"%b\0%b\0" % (name, value[:_MAX_VALUE]))
        self._step(b"N")
        body = raw[head.end() :].replace(b"\n", b"\r\n")
        for start in range(0, len(body), _MAX_CHUNK):
            self._step(b"B", body[start : start + _MAX_CHUNK])
        self._flush()

    def abort(self) -> None:
        self._queue(b"A")
        self._flush()

    def finish(self) -> FilterAnswer:
        """End the message and collect the filter's answer."""
        self._queue(b"E")
        reply = FilterAnswer()
        while True:
            command, data = self._receive()
            if command in (b"h", b"i", b"m"):
                text = data[0 if command == b"h" else 4 :].decode(errors="replace")
                name, value = text.split("\0")[:2]
                if command == b"m" and not value:
                    reply.removed.append((name, int.from_bytes(data[:4])))
                else:
                    reply.headers = {name: value.removeprefix(" ")} | reply.headers
            elif command == b"q":
                reply.action = "quarantine"
            elif command == b"y":
                reply.text = data.rstrip(b"\0").decode(errors="replace").replace("%%", "%")
                reply.action = "reject" if data[:1] == b"5" else "tempfail"
                return reply
            elif command in _ACTIONS:
                if _ACTIONS[command] != "accept":
                    reply.action = _ACTIONS[command]
                return reply
            elif command != b"p":
                raise ConnectionError(f"unexpected milter reply {command!r}")

    def _step(self, command: bytes, data: bytes = b"") -> None:
        left_out, no_reply = _STAGES[command]
        if self._flags & left_out:
            return
        self._queue(command, data)
        if not self._flags & no_reply and self._receive()[0] != b"c":
            raise ConnectionError(f"the filter ended the message early, at {command!r}")

    def _queue(self, command: bytes, data: bytes = b"") -> None:
        self._unsent.append((len(data) + 1).to_bytes(4) + command + data)

    def _flush(self) -> None:
        if self._unsent:
            self._socket.sendall(b"".join(self._unsent))
            self._unsent.clear()

    def _receive(self) -> tuple[bytes, bytes]:
        self._flush()
        length = int.from_bytes(self._stream.read(4))
        if length > 2 * _MAX_CHUNK:
            raise ConnectionError("it does not speak the milter protocol")
        packet = self._stream.read(length)
        if not packet:
            raise ConnectionError("the filter closed the connection")
        return packet[:1], packet[1:]


def probe(address: str, timeout: float = 5.0) -> str:
    """Have a message scored through the socket. Returns what is wrong, or ""."""
    try:
        with MilterClient(address, client=None, timeout=timeout) as connection:
            reply = connection.send(PROBE_MESSAGE, "", ["postmaster"])
    except OSError as error:
        return str(error.strerror or error)
    return "" if "X-Spam-Status" in reply.headers else "the probe message got no verdict"
