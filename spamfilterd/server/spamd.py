"""The spamd front end: one request a connection, on the worker's event loop.

A client has REQUEST_SECONDS to send and as long again to read, and waiting for it costs no thread.
Past MAX_CLIENTS, the connection that has been sending or reading the longest makes way. Faults
become the protocol's error replies.
"""

import asyncio
import contextlib
import os
import socket
import zlib
from collections.abc import AsyncIterator, Iterable
from functools import partial
from itertools import chain

from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.teaching import MAX_USER_LENGTH, teach
from spamfilterd.mail.envelope import Envelope
from spamfilterd.protocols import spamd as protocol
from spamfilterd.protocols.result import Fault, ScanResult
from spamfilterd.protocols.spamd import Refusal, Request
from spamfilterd.server import forged
from spamfilterd.server.scanner import Scanner
from spamfilterd.server.spool import Spool

REQUEST_SECONDS = 30.0
MAX_CLIENTS = 1000
MAX_LESSONS = 2  # TELL requests with the learner at once; each holds its message in memory
LINGER_SECONDS = 2.0
_READ_BYTES = 64 << 10


class SpamdFrontEnd:
    def __init__(self, scanner: Scanner, listener: socket.socket) -> None:
        # Oldest first, each with the deadline that runs while we wait for the client.
        self._clients: dict[asyncio.StreamWriter, asyncio.Timeout | None] = {}
        self._scanner, self._listener = scanner, listener
        self._recorder = scanner.recorder
        self._lessons = asyncio.Semaphore(MAX_LESSONS)

    async def listen(self) -> None:
        self._server = await asyncio.start_server(
            self._serve, sock=self._listener, backlog=socket.SOMAXCONN
        )

    def stop_listening(self) -> None:
        self._server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._clients) >= MAX_CLIENTS:
            self._make_way()
        self._clients[writer] = None
        self._scanner.connections.add(writer)
        self._scanner.in_flight.add(writer)
        try:
            try:
                reply = await self._answer(reader, writer)
            except Refusal as refusal:
                self._recorder.count_error("spamd_request", f"spamd request refused: {refusal}")
                reply = [refusal.reply]
            await self._send(reply, reader, writer)
        except OSError:  # the client left, or does not read
            pass
        except Exception as error:
            self._recorder.count_error("callback", f"spamd request failed: {log.describe(error)}")
            writer.write(Refusal(os.EX_SOFTWARE, "Internal error").reply)
        finally:
            del self._clients[writer]
            self._scanner.connections.remove(writer)
            self._scanner.in_flight.remove(writer)
            writer.transport.abort()

    @contextlib.asynccontextmanager
    async def _deadline(self, writer: asyncio.StreamWriter) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(REQUEST_SECONDS) as self._clients[writer]:
                yield
        finally:
            self._clients[writer] = None

    def _make_way(self) -> None:
        for writer, deadline in self._clients.items():
            if deadline and not deadline.expired():
                deadline.reschedule(0)
                self._clients[writer] = None
                return

    async def _send(
        self, reply: Iterable[bytes], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.transport.set_write_buffer_limits(0)
        async with self._deadline(writer):
            for chunk in reply:
                writer.write(chunk)
                await writer.drain()
        writer.write_eof()
        # Closing on unread input would reset the connection, and the reply could be lost.
        async with asyncio.timeout(LINGER_SECONDS):
            while await reader.read(_READ_BYTES):
                pass

    async def _answer(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Iterable[bytes]:
        try:
            async with self._deadline(writer):
                request = await _read_head(reader)
                if request is None or request.verb == "SKIP":
                    return []
                if request.verb == "PING":
                    return [protocol.PONG]
                if request.verb == "TELL":
                    self._check_teacher(writer)
                spool = await _read_message(reader, request)
        except TimeoutError:
            raise Refusal(protocol.EX_TIMEOUT, "Timed out waiting for the request") from None
        if spool.error and request.verb in ("TELL", *protocol.REWRITING_VERBS):
            self._recorder.count_error("spool")
            raise Refusal(os.EX_IOERR, f"Cannot spool the message: {spool.error.strerror}")
        if request.verb == "TELL":
            return [await self._tell(request, spool)]
        return await self._score(request, spool)

    async def _score(self, request: Request, spool: Spool) -> Iterable[bytes]:
        scanner = self._scanner
        envelope = Envelope(recipients=request.recipients)
        result = await scanner.scan(spool, envelope)
        engine, head, body_start = scanner.live.engine, Spool(), -1
        if request.verb in protocol.REWRITING_VERBS:
            try:
                head, body_start = await scanner.steps.run(spool, _rewrite, spool, result, engine)
            except Exception as error:
                result = ScanResult(fault=result.fault or Fault("reply", log.describe(error)))
        settings = engine.settings
        defers = result.fault and settings.on_error == "tempfail" and not settings.observe_only
        # The client acts on the verdict, not we.
        is_spam = result.shown_verdict and result.shown_verdict.spam
        action = "tempfail" if defers else "tag" if is_spam else "accept"
        scanner.record(result, action, envelope, spool, "spamd")
        if defers:
            return [Refusal(os.EX_TEMPFAIL, "Temporary filter failure").reply]
        if request.verb not in protocol.REWRITING_VERBS:
            text = protocol.reply_text(request.verb, result)
            return [protocol.reply_head(request, result, settings.tag_score, len(text)) + text]
        if body_start < 0 or not head.is_whole:  # spamc then passes the message on as it was
            return [Refusal(os.EX_SOFTWARE, "Cannot rewrite the message").reply]
        if request.verb == "HEADERS":
            body_start = spool.size
        length = head.size + spool.size - body_start
        opening = protocol.reply_head(request, result, settings.tag_score, length)
        return chain([opening], head.chunks(), spool.chunks(body_start))

    def _check_teacher(self, writer: asyncio.StreamWriter) -> None:
        """On a unix socket, its permissions have decided already."""
        if self._listener.family != socket.AF_UNIX:
            client = (writer.get_extra_info("peername") or [""])[0]
            if client not in self._scanner.live.current().policy.tell_clients:
                raise Refusal(os.EX_NOPERM, f"TELL from {client} is not in spamd_tell_clients")

    async def _tell(self, request: Request, spool: Spool) -> bytes:
        verb, user = request.lesson(), request.user[:MAX_USER_LENGTH] or None
        state_dir = self._scanner.live.engine.settings.state_dir
        try:
            async with self._lessons:
                raw = b"".join(spool.chunks())
                reply = await asyncio.to_thread(teach, state_dir, verb, [raw], user, True)
        except SpamfilterError as error:
            raise Refusal(os.EX_TEMPFAIL, str(error)) from None
        if reply.outcomes[0].refusal:
            raise Refusal(os.EX_DATAERR, reply.outcomes[0].refusal)
        return protocol.told(verb, reply.outcomes[0].changed)


def _rewrite(spool: Spool, result: ScanResult, engine: Engine) -> tuple[Spool, int]:
    """The edited header, and where the body starts in `spool`."""
    head, is_forged = Spool(), partial(forged.is_forged, engine.site)
    raw, suspects = spool.contents(), forged.SUSPECT_NAMES
    return head, protocol.rewrite_head(raw, result, suspects, is_forged, head.append)


async def _read_head(reader: asyncio.StreamReader) -> Request | None:
    """None if the client sent nothing at all, as a port check does."""
    try:
        if not (line := await reader.readline()):
            return None
        request, size = protocol.start_request(line), len(line)
        if request.verb in ("PING", "SKIP"):  # monitors send this one line, and wait
            return request
        while (line := await reader.readline()).strip():
            if (size := size + len(line)) > protocol.MAX_HEAD_BYTES:
                raise ValueError
            request.add_header(line)
    except ValueError:
        raise Refusal(os.EX_PROTOCOL, "Bad header line: too long") from None
    if not line:
        raise Refusal(os.EX_PROTOCOL, "Bad header line: the request ends in its head")
    return request


async def _read_message(reader: asyncio.StreamReader, request: Request) -> Spool:
    spool, length, received = Spool(), request.length(), 0
    inflater = zlib.decompressobj() if request.is_compressed() else None
    while received != length:
        data = await reader.read(
            _READ_BYTES if length is None else min(_READ_BYTES, length - received)
        )
        if not data and length is None:
            break
        if not data:
            raise Refusal(os.EX_PROTOCOL, f"Content-length mismatch: got {received} of {length}")
        protocol.check_size(received := received + len(data))
        if inflater is None:
            spool.append(data)
        else:
            await _inflate(inflater, data, spool)
    if inflater is not None and not inflater.eof:
        raise Refusal(os.EX_DATAERR, "The compressed message is cut short")
    return spool


async def _inflate(inflater: "zlib._Decompress", data: bytes, spool: Spool) -> None:
    try:
        while not inflater.eof and (piece := inflater.decompress(data, _READ_BYTES)):
            spool.append(piece)
            protocol.check_size(spool.size)
            data = inflater.unconsumed_tail
            await asyncio.sleep(0)  # a little input can make much output
    except zlib.error:
        raise Refusal(os.EX_DATAERR, "The message is not zlib data") from None
