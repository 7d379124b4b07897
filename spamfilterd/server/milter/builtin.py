"""The built-in milter engine: the codec and the session, on the worker's event loop.

It works on plain sockets, as setting up one of asyncio's transports costs more than all the rest
of a connection. A connection is not read while its message is being scanned or while the MTA has
yet to take our answer, so each holds at most READ_BYTES of input and WRITE_BYTES of output. One
that breaks the protocol, or is silent for IDLE_SECONDS, is closed. Nothing here raises.
"""

import asyncio
import socket
import time
from collections.abc import Iterator

from spamfilterd.base import log
from spamfilterd.protocols.milter import events
from spamfilterd.protocols.milter.codec import PROGRESS, MilterCodec, ProtocolError
from spamfilterd.server.eager import run_eagerly
from spamfilterd.server.milter.session import PROGRESS_SECONDS, MilterSession
from spamfilterd.server.readers import Readers
from spamfilterd.server.scanner import Scanner

READ_BYTES = 128 << 10
WRITE_BYTES = 64 << 10
IDLE_SECONDS = 7210.0  # as libmilter: the MTA is silent for all of a slow client's upload
SWEEP_SECONDS = 60.0
ACCEPT_PAUSE_SECONDS = 0.5


class BuiltinEngine:
    def __init__(self, scanner: Scanner, listener: socket.socket) -> None:
        self._scanner, self._listener = scanner, listener
        self._loop = asyncio.get_running_loop()
        self._readers = Readers()
        self._is_tcp = listener.family != socket.AF_UNIX
        self._connections: set[_Connection] = set()
        self._listen()
        self._sweep()

    def stop_listening(self) -> None:
        self._readers.discard(self._listener)
        self._listener.close()

    def _listen(self) -> None:
        if self._listener.fileno() >= 0:
            self._readers.add(self._listener, self._accept)

    def _accept(self) -> None:
        """One at a time, so that the workers share a burst."""
        try:
            peer, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):  # another worker has it, or it has gone
            return
        except OSError as error:  # out of descriptors or memory
            self._scanner.recorder.count_error("callback", f"cannot accept: {error.strerror}")
            self._readers.discard(self._listener)
            self._loop.call_later(ACCEPT_PAUSE_SECONDS, self._listen)
            return
        _Connection(self._readers, peer, self._is_tcp, self._scanner, self._connections)

    def _sweep(self) -> None:
        silent_since = time.monotonic() - IDLE_SECONDS
        for connection in [one for one in self._connections if one.last_heard < silent_since]:
            connection.close()
        self._loop.call_later(SWEEP_SECONDS, self._sweep)


class _Connection:
    def __init__(
        self,
        readers: Readers,
        peer: socket.socket,
        is_tcp: bool,
        scanner: Scanner,
        others: "set[_Connection]",
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._readers, self._socket, self._is_tcp = readers, peer, is_tcp
        self._recorder, self._others = scanner.recorder, others
        self._codec, self._session = MilterCodec(), MilterSession(scanner)
        self._task: asyncio.Task[None] | None = None  # while the MTA or the scan is waited for
        self.last_heard = time.monotonic()
        others.add(self)
        peer.setblocking(False)
        readers.add(peer, self._read)

    def close(self) -> None:
        if self in self._others:
            self._others.remove(self)
            self._session.close()
            self._readers.discard(self._socket)
            if self._task:  # it may be waiting to write
                self._loop.remove_writer(self._socket.fileno())
            self._socket.close()

    def _read(self) -> None:
        self.last_heard = time.monotonic()
        if task := run_eagerly(self._serve()):
            self._task = task
            self._readers.discard(self._socket)
            task.add_done_callback(self._read_on)

    def _read_on(self, _task: asyncio.Task[None]) -> None:
        self._task = None
        if self in self._others:
            self._readers.add(self._socket, self._read)

    async def _serve(self) -> None:
        """Act on what has arrived."""
        try:
            if not (data := self._socket.recv(READ_BYTES)):
                return self.close()
            has_replied = False
            for event in self._codec.receive(data):
                match event:
                    case events.Send():
                        await self._write(event.data)
                        has_replied = True
                    case events.EndOfMessage():
                        await self._finish_message(event.queue_id)
                        has_replied = True
                    case events.Quit():
                        return self.close()
                    case _:
                        self._session.take(event)
            if self._is_tcp and not has_replied:
                # The MTA holds back its next small write until this one is acknowledged, and with
                # no reply to carry that, Linux would put it off for 40 ms.
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except BlockingIOError:
            pass
        except OSError:  # the MTA has gone
            self.close()
        except ProtocolError as error:
            self._recorder.count_error("milter_request", f"milter connection dropped: {error}")
            self.close()
        except Exception as error:
            self._recorder.count_error("reply", f"milter connection failed: {log.describe(error)}")
            self.close()

    async def _finish_message(self, queue_id: str) -> None:
        answers: list[events.Answer] = []

        async def scan() -> None:
            answers.append(await self._session.finish(queue_id))

        if scanning := run_eagerly(scan()):
            try:
                while not (await asyncio.wait([scanning], timeout=PROGRESS_SECONDS))[0]:
                    await self._write(PROGRESS)
            finally:  # even if the MTA has gone, the message is seen through and logged
                await scanning
        for data in _batches(self._codec.encode(answers[0])):
            await self._write(data)

    async def _write(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)


def _batches(packets: Iterator[bytes]) -> Iterator[bytes]:
    """Packets joined into few writes. An ordinary answer takes one."""
    batch = bytearray()
    for packet in packets:
        batch += packet
        if len(batch) > WRITE_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)
