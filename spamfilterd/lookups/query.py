"""One DNS question to the resolvers: over UDP, and over TCP if the answer does not fit.

Against forged answers, each question has a random id and a socket of its own, on a random port and
connected to its server, and the reply must repeat the question. A question is sent up to TRIES
times, to each server in turn, and a late reply to an earlier try still counts. Replies are read up
to MAX_REPLY_BYTES and MAX_RECORDS.
"""

import asyncio
import secrets
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.rcode

from spamfilterd.checks.answers import Records, RecordType
from spamfilterd.mail.domains import MAX_NAME_CHARS
from spamfilterd.settings.address import Address

TRIES = 3
UDP_BYTES = 1232  # fits any path without fragments, which are easier to forge
MAX_REPLY_BYTES = 32 << 10
MAX_RECORDS = 300
UNSTATED_TTL = 60  # for an empty answer that gives no time of its own
_MAX_LABEL_CHARS = 63
_HEADER = struct.Struct("!6H")

Question = tuple[str, RecordType]


class DnsFailure(Exception):
    """The servers refused, failed or could not be reached."""


class DnsReply(NamedTuple):
    records: Records
    ttl: float
    server: Address


def can_ask(name: str) -> bool:
    return (
        len(name) <= MAX_NAME_CHARS
        and name.isascii()
        and all(0 < len(label) <= _MAX_LABEL_CHARS for label in name.split("."))
    )


async def query(
    question: Question,
    servers: Sequence[Address],
    seconds: float,
    on_delay: Callable[[], None] = lambda: None,
) -> DnsReply:
    """Raises DnsFailure, or TimeoutError after `seconds`. A repeated try calls `on_delay`."""
    name = dns.name.Name([*question[0].encode().split(b"."), b""])
    request = dns.message.make_query(name, question[1], payload=UDP_BYTES, id=secrets.randbits(16))
    exchange = _Exchange(request, servers, seconds / max(TRIES, len(servers)), on_delay)
    try:
        async with asyncio.timeout(seconds):
            return await exchange.reply()
    finally:
        exchange.close()


class _Exchange:
    def __init__(
        self,
        request: dns.message.Message,
        servers: Sequence[Address],
        pause: float,
        on_delay: Callable[[], None],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._request, self._wire = request, request.to_wire()
        self._servers = list(servers)  # those that have not failed; the next to try is first
        self._pause, self._on_delay = pause, on_delay
        self._sockets: dict[Address, socket.socket] = {}
        self._arrivals: asyncio.Queue[tuple[Address, bytes | OSError]] = asyncio.Queue()
        self._timer: asyncio.TimerHandle | None = None

    async def reply(self) -> DnsReply:
        self._send()
        while True:
            server, data = await self._arrivals.get()
            try:
                if isinstance(data, OSError):
                    raise data
                if reply := await self._read(server, data):
                    return reply
            except (OSError, EOFError, DnsFailure, dns.exception.DNSException) as error:
                with suppress(ValueError):
                    self._servers.remove(server)
                if not self._servers:
                    cause = error.strerror if isinstance(error, OSError) else None
                    raise DnsFailure(cause or str(error)) from None
                self._send()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for connection in self._sockets.values():
            self._loop.remove_reader(connection.fileno())
            connection.close()

    def _send(self) -> None:
        server = self._servers.pop(0)
        self._servers.append(server)
        try:
            if server not in self._sockets:
                connection = socket.socket(server.family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
                self._sockets[server] = connection
                connection.connect(server.target)
                self._loop.add_reader(connection.fileno(), self._receive, server)
            self._sockets[server].send(self._wire)
        except OSError as error:
            self._arrivals.put_nowait((server, error))
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(self._pause, self._send_again)

    def _send_again(self) -> None:
        self._on_delay()
        self._send()

    def _receive(self, server: Address) -> None:
        try:
            self._arrivals.put_nowait((server, self._sockets[server].recv(MAX_REPLY_BYTES)))
        except BlockingIOError:
            pass
        except OSError as error:
            self._arrivals.put_nowait((server, error))

    async def _read(self, server: Address, data: bytes) -> DnsReply | None:
        """None for a datagram that is no reply to our question."""
        if len(data) < _HEADER.size or data[:2] != self._wire[:2]:
            return None
        try:
            is_cut = _HEADER.unpack_from(data)[1] & dns.flags.TC
            response = dns.message.from_wire(data, question_only=True) if is_cut else _parse(data)
        except dns.exception.DNSException:
            return None
        if not self._request.is_response(response):
            return None
        if is_cut:
            response = _parse(await self._over_tcp(server))
            if not self._request.is_response(response) or response.flags & dns.flags.TC:
                raise DnsFailure("the reply over TCP does not answer the question")
        return _reply(response, server)

    async def _over_tcp(self, server: Address) -> bytes:
        reader, writer = await asyncio.open_connection(server.host, server.port)
        try:
            writer.write(len(self._wire).to_bytes(2) + self._wire)
            return await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
        finally:
            writer.close()


def _parse(data: bytes) -> dns.message.Message:
    is_sized = _HEADER.size <= len(data) <= MAX_REPLY_BYTES
    if not is_sized or sum(_HEADER.unpack_from(data)[2:]) > MAX_RECORDS:
        raise DnsFailure("the reply is too large or too short")
    return dns.message.from_wire(data)


def _reply(response: dns.message.Message, server: Address) -> DnsReply:
    code = response.rcode()
    if code not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
        raise DnsFailure(dns.rcode.to_text(code))
    if not isinstance(response, dns.message.QueryMessage):
        raise DnsFailure("the reply is of another kind")
    chain = response.resolve_chaining()  # follows CNAME records, and ignores all that is unasked
    if chain.answer is not None:
        return DnsReply(tuple(map(_text, chain.answer)), chain.minimum_ttl, server)
    authority = {rrset.rdtype.name for rrset in response.authority}
    if "SOA" in authority:
        return DnsReply((), chain.minimum_ttl, server)
    if code == dns.rcode.NOERROR and "NS" in authority:
        raise DnsFailure("the server refers us elsewhere, so it is no resolver")
    return DnsReply((), min(chain.minimum_ttl, UNSTATED_TTL), server)


def _text(record: Any) -> str:
    kind = record.rdtype.name
    if kind in ("A", "AAAA"):
        return str(record.address)
    if kind == "TXT":
        return b"".join(record.strings).decode("latin-1")
    host = record.exchange if kind == "MX" else record.target
    return b".".join(host.labels[:-1]).lower().decode("latin-1")
