"""Requests and replies over unix sockets in the state directory.

A connection carries one request (a JSON object and optional bytes) and one reply (a JSON object).
The kernel tells the listener who is calling. `request` raises NotRunning if nobody listens, and
SpamfilterError for any other failure, the handler's own included. A request is at most MAX_REQUEST
bytes and must arrive within READ_SECONDS; MAX_CLIENTS are served at once and the others wait.
"""

import contextlib
import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from spamfilterd.base.errors import SpamfilterError

LEARNER_SOCKET = "learner.sock"
SUPERVISOR_SOCKET = "supervisor.sock"
LEARNER_START_SECONDS = 8.0
MAX_REQUEST = 80 << 20
MAX_CLIENTS = 32
READ_SECONDS = 10.0

_LENGTHS = struct.Struct("!II")
_CREDENTIALS = struct.Struct("iII")

Fields = dict[str, Any]


class NotRunning(SpamfilterError):
    """No process listens on the socket."""


class Peer(NamedTuple):
    """The calling process."""

    pid: int
    uid: int
    gid: int

    @property
    def is_admin(self) -> bool:
        return self.uid in (0, os.geteuid())


def admins_only(peer: Peer) -> None:
    if not peer.is_admin:
        raise SpamfilterError("only root and the daemon's user may do this")


def request(path: Path, fields: Fields, payload: bytes = b"", timeout: float = 30.0) -> Fields:
    """Send one request to the listener at `path` and return its reply."""
    deadline = time.monotonic() + timeout
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            with _short_name(path) as name:
                connection.connect(name)
            # A listener that refuses us hangs up without reading, but has left its reason.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                _send(connection, fields, payload)
            reply, _ = _receive(connection, deadline)
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunning(f"no daemon is running on the state directory {path.parent}") from None
    except TimeoutError:
        raise SpamfilterError(f"no answer from the daemon at {path} in {timeout:g} s") from None
    except OSError as error:
        cause = error.strerror or error
        raise SpamfilterError(f"cannot talk to the daemon at {path}: {cause}") from None
    if "error" in reply:
        raise SpamfilterError(reply["error"])
    return reply


def ask_learner(
    state_dir: Path, fields: Fields, payload: bytes = b"", timeout: float = 30.0
) -> Fields:
    """A request to the learner. If the daemon is just starting one, wait for it."""
    deadline = time.monotonic() + LEARNER_START_SECONDS
    while True:
        try:
            return request(state_dir / LEARNER_SOCKET, fields, payload, timeout)
        except NotRunning:
            if not _may_be_listening(state_dir / SUPERVISOR_SOCKET):
                raise
        if time.monotonic() > deadline:
            raise SpamfilterError(f"the daemon on {state_dir} has no working learner: see its log")
        time.sleep(0.05)


def _may_be_listening(path: Path) -> bool:
    """Only a user who may connect can tell a live socket from one that a crash left."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, _short_name(path) as name:
            connection.setblocking(False)
            connection.connect(name)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return True


class Listener:
    """Answers each request with `handle(fields, payload, peer)`, on a thread of its own.

    `admit(peer)` runs before a byte is read. Both refuse by raising SpamfilterError. The caller
    must be the only listener for `path`, because an old socket there is replaced. Raises OSError.
    """

    def __init__(
        self,
        path: Path,
        handle: Callable[[Fields, bytes, Peer], Fields],
        admit: Callable[[Peer], None] = admins_only,
    ) -> None:
        self._path, self._handle, self._admit = path, handle, admit
        self._free_places = threading.Semaphore(MAX_CLIENTS)
        self._socket = socket.socket(socket.AF_UNIX)
        path.unlink(missing_ok=True)
        with _short_name(path) as name:
            self._socket.bind(name)
        path.chmod(0o600 if admit is admins_only else 0o666)
        self._socket.listen(socket.SOMAXCONN)

    def fileno(self) -> int:
        """For a caller with its own select loop, which then calls `serve_one`."""
        return self._socket.fileno()

    def serve_one(self) -> None:
        """Accept a connection and answer it on this thread."""
        self._answer(self._socket.accept()[0])

    def start(self) -> None:
        """Serve in the background until `close`."""
        threading.Thread(target=self._accept_all, daemon=True).start()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def drain(self, seconds: float) -> None:
        """After `close`, give the requests under way time to finish."""
        deadline = time.monotonic() + seconds
        for _ in range(MAX_CLIENTS):
            self._free_places.acquire(timeout=max(deadline - time.monotonic(), 0))

    def _accept_all(self) -> None:
        def answer(connection: socket.socket) -> None:
            try:
                self._answer(connection)
            finally:
                self._free_places.release()

        while self._socket.fileno() >= 0:
            self._free_places.acquire()
            try:
                connection, _ = self._socket.accept()
            except OSError:  # closed, or out of descriptors for now
                self._free_places.release()
                time.sleep(0.1)
            else:
                threading.Thread(target=answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):  # the client left
            caller = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            peer = Peer(*_CREDENTIALS.unpack(caller))
            try:
                self._admit(peer)
                fields, payload = _receive(connection, time.monotonic() + READ_SECONDS)
                reply = self._run_handler(fields, payload, peer)
            except SpamfilterError as error:
                reply = {"error": str(error)}
            connection.settimeout(READ_SECONDS)
            _send(connection, reply)

    def _run_handler(self, fields: Fields, payload: bytes, peer: Peer) -> Fields:
        try:
            return self._handle(fields, payload, peer)
        except SpamfilterError:
            raise
        except Exception as error:
            import logging  # clients start faster without it

            logging.getLogger(__name__).exception("a request on %s failed", self._path)
            raise SpamfilterError(
                f"the daemon failed ({type(error).__name__}): see its log"
            ) from None


@contextlib.contextmanager
def _short_name(path: Path) -> Iterator[str]:
    """A name for `path` that fits a socket address (107 bytes), however deep its folder is."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield str(path) if len(bytes(path)) < 100 else f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _send(connection: socket.socket, fields: Fields, payload: bytes = b"") -> None:
    encoded = msgspec.json.encode(fields)
    connection.sendall(_LENGTHS.pack(len(encoded), len(payload)) + encoded)
    if payload:
        connection.sendall(payload)


def _receive(connection: socket.socket, deadline: float) -> tuple[Fields, bytes]:
    def read(size: int) -> bytes:
        chunks = []
        while size:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
            chunks.append(connection.recv(min(size, 1 << 18)))
            if not chunks[-1]:
                raise ConnectionError("the connection closed early")
            size -= len(chunks[-1])
        return b"".join(chunks)

    fields_size, payload_size = _LENGTHS.unpack(read(_LENGTHS.size))
    if fields_size + payload_size > MAX_REQUEST:
        raise SpamfilterError(f"the request is larger than {MAX_REQUEST >> 20} MiB")
    try:
        fields = msgspec.json.decode(read(fields_size), type=Fields)
    except msgspec.DecodeError as error:
        raise SpamfilterError(f"malformed request: {error}") from None
    return fields, read(payload_size)
