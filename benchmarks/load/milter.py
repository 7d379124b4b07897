"""Replay messages against a milter as Postfix would, at little cost to the machine under test.

Packets are encoded beforehand, for the options that the milter negotiated, and one thread drives
all sessions. The loop is closed: a session starts a message when its last one has a verdict.
Each message has a connection of its own. Packets that need no reply share a write, so over TCP
this hides the delayed-ACK stalls that a real MTA shows: time those with `benchmarks.load.smtp`.

Raises OSError if the milter drops a connection, or stays silent for `timeout` seconds.
"""

import re
import select
import socket
import struct
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spamfilterd.settings.address import Address, parse_address

# command: (flag that omits it, flag that omits its reply, macro stage)
EVENTS = {
    b"C": (0x1, 0x1000, 0), b"H": (0x2, 0x2000, 1), b"M": (0x4, 0x4000, 2),
    b"R": (0x8, 0x8000, 3), b"T": (0x200, 0x10000, 4), b"L": (0x20, 0x80, 6),
    b"N": (0x40, 0x40000, 6), b"B": (0x10, 0x80000, 5), b"E": (0, 0, 5),
}  # fmt: skip
POSTFIX_MACROS = {
    0: "j {daemon_name} {daemon_addr} v _",
    2: "{mail_addr} {mail_host} {mail_mailer}",
    3: "{rcpt_addr} {rcpt_host} {rcpt_mailer}",
    4: "i", 5: "i", 6: "i",
}  # fmt: skip
LEADING_SPACE = 0x100000
MAX_CHUNK = 65535
CLIENT_NAME, CLIENT_ADDRESS = b"mail.example.org", b"192.0.2.25"  # packet data, never contacted
VERDICTS = {b"a": "accept", b"c": "accept", b"d": "discard", b"r": "reject", b"t": "tempfail"}
EDITS = frozenset(bytes([code]) for code in b"+-2behimqp")

Step = tuple[bytes, bytes]  # what to write, and the command whose reply is then due
Script = list[Step]  # one connection, from after the negotiation to the end of a message
Wait = tuple[socket.socket, int]
Place = Path | str  # a unix socket, or an address as the settings write it


def packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + command + data


OFFER = packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
GOODBYE = packet(b"A") * 2 + packet(b"Q")  # Postfix does abort twice


def _connect(path: Place, timeout: float | None = None) -> socket.socket:
    address = Address(str(path)) if isinstance(path, Path) else parse_address(path)
    sock = socket.socket(address.family)
    try:
        sock.settimeout(timeout)
        sock.connect(address.target)
    except OSError:
        sock.close()
        raise
    return sock


def negotiated(path: Place, timeout: float = 30) -> tuple[socket.socket, bytes]:
    """An open connection to the milter, and the options that it chose."""
    sock = _connect(path, timeout)
    try:
        sock.sendall(OFFER)
        with sock.makefile("rb") as stream:
            reply = stream.read(int.from_bytes(stream.read(4), "big"))
        if reply[:1] != b"O":
            raise ConnectionError(f"bad negotiation reply {reply!r}")
    except OSError:
        sock.close()
        raise
    return sock, reply[1:]


class Encoder:
    """Turns messages into scripts for the milter at `path`."""

    def __init__(self, path: Place) -> None:
        sock, options = negotiated(path)
        with sock:
            sock.sendall(packet(b"Q"))
        self.flags = struct.unpack("!III", options[:12])[2]
        self.macros = POSTFIX_MACROS | {
            stage[0]: names.decode()
            for stage, names in re.findall(rb"(?s)\0\0\0(.)([^\0]*)\0", options[12:])
        }
        self.count = 0

    def encode(self, raw: bytes) -> Script:
        self.count += 1
        values = {
            "j": b"mx.example.net", "{daemon_name}": b"mx.example.net", "v": b"Postfix 3.7.11",
            "{daemon_addr}": b"127.0.0.1", "_": b"%s [%s]" % (CLIENT_NAME, CLIENT_ADDRESS),
            "{client_addr}": CLIENT_ADDRESS, "{client_name}": CLIENT_NAME,
            "{mail_mailer}": b"smtp", "{rcpt_mailer}": b"local", "i": b"%010X" % self.count,
        }  # fmt: skip
        client = b"%s\x004%s%s\0" % (CLIENT_NAME, struct.pack("!H", 40000), CLIENT_ADDRESS)
        events = [(b"C", client), (b"H", CLIENT_NAME + b"\0")]
        head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
        for role, command, source in (("mail", b"M", b"return-path|from"), ("rcpt", b"R", b"to")):
            found = re.search(rb"(?im)^(?:%s):.*?([\w.+=-]+@([\w.-]+))" % source, head)
            address, host = found.groups() if found else (b"user@example.net", b"example.net")
            values |= {f"{{{role}_addr}}": address, f"{{{role}_host}}": host}
            events.append((command, b"<%s>\0" % address))
        events.append((b"T", b""))
        fields = re.findall(rb"(?m)^([!-9;-~]+):(.*(?:\n[ \t].*)*)", head.replace(b"\0", b""))
        for name, value in fields:
            value = value if self.flags & LEADING_SPACE else value.removeprefix(b" ")
            events.append((b"L", b"%s\0%s\0" % (name, value[:60000])))  # Postfix's own cut
        body = body.replace(b"\n", b"\r\n")
        chunks = [(b"B", body[i : i + MAX_CHUNK]) for i in range(0, len(body), MAX_CHUNK)]
        return self._script([*events, (b"N", b""), *chunks, (b"E", b"")], values)

    def _script(self, events: list[tuple[bytes, bytes]], values: dict[str, bytes]) -> Script:
        script: Script = []
        pending: list[bytes] = []
        for command, data in events:
            omit, no_reply, stage = EVENTS[command]
            if self.flags & omit and command in b"LB":
                continue
            names = [name for name in self.macros.get(stage, "").split() if name in values]
            pairs = b"".join(b"%s\0%s\0" % (name.encode(), values[name]) for name in names)
            pending.append(packet(b"D", command + pairs))
            if not self.flags & omit:
                pending.append(packet(command, data))
                if not self.flags & no_reply:
                    script.append((b"".join(pending), command))
                    pending = []
        return script


@dataclass
class Tally:
    seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)
    verdicts: Counter[str] = field(default_factory=Counter)
    headers: Counter[bytes] = field(default_factory=Counter)  # shows that it did not fail open


class _Connection:
    """Its methods yield (socket, poll event) when they have to wait."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock, self.buffer = sock, b""

    def send(self, data: bytes) -> Generator[Wait, None, None]:
        view = memoryview(data)
        while view:
            try:
                view = view[self.sock.send(view) :]
            except BlockingIOError:
                yield self.sock, select.POLLOUT

    def receive(self) -> Generator[Wait, None, tuple[bytes, bytes]]:
        while len(self.buffer) < (end := 4 + int.from_bytes(self.buffer[:4], "big")):
            yield self.sock, select.POLLIN
            if not (data := self.sock.recv(65536)):
                raise ConnectionError("closed by the milter")
            self.buffer += data
        reply, self.buffer = self.buffer[4:end], self.buffer[end:]
        return reply[:1], reply[1:]

    def play(self, script: Script, tally: Tally) -> Generator[Wait, None, str]:
        yield from self.send(OFFER)
        yield from self.receive()
        skip_body = False
        for data, due in script:
            if skip_body and due == b"B":
                continue
            yield from self.send(data)
            code, payload = yield from self.receive()
            while code in EDITS:
                if code in b"him":
                    name, value = payload[0 if code == b"h" else 4 :].split(b"\0")[:2]
                    tally.headers[name] += bool(value)  # an empty value deletes
                code, payload = yield from self.receive()
            if code == b"s" and due != b"E":
                skip_body = due == b"B"
            elif code != b"c" or due == b"E":
                if code == b"y":
                    code = b"t" if payload.startswith(b"4") else b"r"
                return VERDICTS[code] + ("" if due == b"E" else f" at {due.decode()}")
        raise AssertionError("a script ends with the end of a message")


def _session(path: Place, scripts: Iterator[Script], tally: Tally) -> Iterator[Wait]:
    for script in scripts:
        began = time.perf_counter()
        with _connect(path) as sock:
            sock.setblocking(False)
            connection = _Connection(sock)
            verdict = yield from connection.play(script, tally)
            tally.latencies.append(time.perf_counter() - began)
            tally.verdicts[verdict] += 1
            yield from connection.send(GOODBYE)


def replay(path: Place, scripts: Iterable[Script], clients: int, timeout: float = 120) -> Tally:
    tally, queue, poller = Tally(), iter(scripts), select.poll()
    ready = [_session(path, queue, tally) for _ in range(clients)]
    waiting: dict[int, Iterator[Wait]] = {}
    began = time.perf_counter()
    while True:
        for session in ready:
            if wait := next(session, None):
                waiting[wait[0].fileno()] = session
                poller.register(*wait)
        if not waiting:
            tally.seconds = time.perf_counter() - began
            return tally
        if not (events := poller.poll(timeout * 1000)):
            raise TimeoutError(f"{path} was silent for {timeout} s")
        ready = [waiting.pop(descriptor) for descriptor, _ in events]
        for descriptor, _ in events:
            poller.unregister(descriptor)
