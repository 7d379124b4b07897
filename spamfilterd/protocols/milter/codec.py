"""The filter's side of one milter connection.

A packet is a 4-byte length, a command letter and its data. `receive` takes bytes that are cut
anywhere, and raises ProtocolError, after which the connection is of no use. It holds at most one
unfinished packet of MAX_PACKET_BYTES, and one packet of macros for each stage. Work is linear.
"""

import struct
from collections.abc import Iterator
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton

from spamfilterd.protocols.milter import events, options
from spamfilterd.protocols.milter.events import Answer, Event

MAX_PACKET_BYTES = 1 << 20  # the most that libmilter can be set to take; MTAs send up to 64 KiB
MAX_MACRO_BYTES = 1 << 16
PROGRESS = b"\0\0\0\1p"  # restarts the MTA's wait for our answer

_HEAD = struct.Struct("!Ic")
_HEAD_BYTES = _HEAD.size
_OPTIONS = struct.Struct("!III")
_CONTINUE = events.Send(b"\0\0\0\1c")
_FAMILIES = {b"4": AF_INET, b"6": AF_INET6}
_MACRO_LISTS = b"".join(
    stage.to_bytes(4) + names.encode() + b"\0" for stage, names in options.MACRO_LISTS.items()
)
_SESSION_STAGES = (b"C", b"H")  # their macros outlast a message
_MACRO_STAGES = (b"E", b"B", b"N", b"T", b"R", b"M", b"H", b"C")  # the latest first
_MESSAGE_COMMANDS = frozenset((b"R", b"T", b"L", b"N", b"B", b"E"))


class ProtocolError(Exception):
    """The peer is no MTA, or has lost its place."""


class MilterCodec:
    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._awaited_bytes = 0  # what `_unfinished` must grow to before it is worth another look
        self._is_negotiated = self._in_message = False
        self._is_taking_header = False  # in a message, and its fields need no reply
        self._actions = self._flags = 0
        self._macros: dict[bytes, bytes] = {}  # by stage; taken apart only when asked for

    def receive(self, data: bytes) -> list[Event]:
        """The events that `data` completes."""
        if self._unfinished:
            self._unfinished += data
            if len(self._unfinished) < self._awaited_bytes:
                return []
            data = bytes(self._unfinished)
            self._unfinished.clear()
        found: list[Event] = []
        header: list[bytes] = []  # a run of fields, which become one event
        start, size, read_head = 0, len(data), _HEAD.unpack_from
        self._awaited_bytes = _HEAD_BYTES
        while (data_start := start + _HEAD_BYTES) <= size:
            length, command = read_head(data, start)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise ProtocolError(f"a packet claims to be {length} bytes long")
            if (end := start + 4 + length) > size:
                self._awaited_bytes = end - start
                break
            start = end
            # Most packets are a header field, or the macros that Postfix repeats ahead of each.
            if command == b"L" and self._is_taking_header:
                header.append(data[data_start:end])
            elif command != b"D" or not header or data[data_start : data_start + 1] != b"L":
                if header:
                    found.append(self._read_fields(header))
                    header = []
                self._read_packet(command, data[data_start:end], found)
        if header:
            found.append(self._read_fields(header))
        self._unfinished += data[start:]
        return found

    def _read_packet(self, command: bytes, data: bytes, found: list[Event]) -> None:
        if not self._is_negotiated and command != b"O":
            raise ProtocolError("it did not begin by negotiating")
        if not self._in_message and command in _MESSAGE_COMMANDS:
            raise ProtocolError(f"command {command!r} came before MAIL")
        match command:
            case b"D":
                if data[:1] in _MACRO_STAGES:
                    self._macros[data[:1]] = data[1:MAX_MACRO_BYTES]
            case b"L":
                found.append(self._read_fields([data]))
            case b"B":
                found.append(events.BodyChunk(data))
            case b"O":
                found.append(events.Send(self._negotiate(data)))
            case b"C":
                found.append(_read_connect(data, self._macros.get(b"C", b"")))
            case b"H":
                found.append(events.Helo(data.partition(b"\0")[0].decode(errors="replace")))
            case b"M":
                self._in_message = True
                self._is_taking_header = bool(self._flags & options.NO_REPLY[b"L"])
                found.append(
                    events.Mail(data.partition(b"\0")[0], self._macro(options.LOGIN_MACRO))
                )
            case b"R":
                found.append(events.Recipient(data.partition(b"\0")[0]))
            case b"E":
                if data:  # the last chunk may ride along
                    found.append(events.BodyChunk(data))
                found.append(events.EndOfMessage(self._macro(options.QUEUE_ID_MACRO)))
                self._end_message()
            case b"A":
                self._end_message()
                found.append(events.Abort())
            case b"K":  # this client has left, and the connection will serve another
                self._macros.clear()
                self._end_message()
                found.append(events.Connect(""))
            case b"Q":
                found.append(events.Quit())
            case b"T" | b"N" | b"U":
                pass
            case _:
                raise ProtocolError(f"unknown command {command!r}")
        if command in options.NO_REPLY and not self._flags & options.NO_REPLY[command]:
            found.append(_CONTINUE)

    def _negotiate(self, data: bytes) -> bytes:
        if len(data) < _OPTIONS.size:
            raise ProtocolError("its offer is cut short")
        version, actions, flags = _OPTIONS.unpack_from(data)
        if version < options.OLDEST_VERSION:
            raise ProtocolError(f"protocol version {version} is too old")
        self._is_negotiated = True
        self._actions, self._flags = actions & options.WANTED_ACTIONS, flags & options.WANTED_FLAGS
        agreed = _OPTIONS.pack(min(version, options.VERSION), self._actions, self._flags)
        return _packet(b"O", agreed + (_MACRO_LISTS if actions & options.SET_MACRO_LISTS else b""))

    def _read_fields(self, packets: list[bytes]) -> events.HeaderFields:
        """Each packet is a name and a value, and each of those ends in NUL."""
        space = b"" if self._flags & options.LEADING_SPACE else b" "
        parts = [packet.split(b"\0") for packet in packets]
        try:
            return events.HeaderFields([(name, space + value) for name, value, _ in parts])
        except ValueError:
            raise ProtocolError("a header field is not a name and a value") from None

    def _end_message(self) -> None:
        self._in_message = self._is_taking_header = False
        macros = self._macros
        self._macros = {stage: macros[stage] for stage in _SESSION_STAGES if stage in macros}

    def _macro(self, name: str) -> str:
        wanted = name.encode()
        for stage in _MACRO_STAGES:
            if wanted in self._macros.get(stage, b""):
                words = self._macros[stage].split(b"\0")
                for key, value in zip(words[::2], words[1::2], strict=False):
                    if key == wanted:
                        return value.decode(errors="replace")
        return ""

    def encode(self, answer: Answer) -> Iterator[bytes]:
        """The packets of an answer. Edits that the MTA did not offer are left out."""
        if answer.refusal:
            yield _packet(b"y", _strings(" ".join(answer.refusal).replace("%", "%%")))
            return
        if answer.is_taken:
            yield _packet(b"d", b"")
            return
        space = " " if self._flags & options.LEADING_SPACE else ""
        if self._actions & options.CHANGE_HEADERS:
            for name, number in answer.removals:
                yield _packet(b"m", number.to_bytes(4) + _strings(name, ""))
            for number, subject in answer.subjects:
                yield _packet(b"m", number.to_bytes(4) + _strings("Subject", space + subject))
        if self._actions & options.ADD_HEADERS:
            for name, value in reversed(answer.fields):  # each goes in at the very top
                yield _packet(b"i", bytes(4) + _strings(name, space + value))
        if answer.action == "quarantine" and self._actions & options.QUARANTINE:
            yield _packet(b"q", _strings(events.QUARANTINE_REASON))
        yield _packet(b"a", b"")


def _read_connect(data: bytes, macros: bytes) -> events.Connect:
    """Postfix sends "unknown" for an address that XCLIENT withheld, and Sendmail a prefix."""
    name, _, rest = data.partition(b"\0")
    host, text = name.decode(errors="replace"), rest[3:].partition(b"\0")[0]
    try:
        family = _FAMILIES[rest[:1]]
        packed = inet_pton(family, text.decode().lower().removeprefix("ipv6:"))
    except (KeyError, OSError, ValueError):
        return events.Connect(host, macros=macros)
    return events.Connect(host, inet_ntop(family, packed), int.from_bytes(rest[1:3]), macros)


def _packet(command: bytes, data: bytes) -> bytes:
    return _HEAD.pack(len(data) + 1, command) + data


def _strings(*texts: str) -> bytes:
    return ("\0".join(texts) + "\0").encode(errors="surrogateescape")
