"""A worker's bounded queue of records for the learner.

`put` never waits. A thread sends the records on in batches, and keeps trying while
the learner or its store is down. Past MAX_WAITING or MAX_WAITING_BYTES, new records are dropped. A
batch whose answer is lost is sent again, so a record may arrive twice.
"""

import threading
import time
from collections import deque
from itertools import islice
from pathlib import Path

import msgspec

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError

MAX_WAITING = 10_000
MAX_WAITING_BYTES = 32 << 20
BATCH_RECORDS = 1000
GATHER_SECONDS = 0.1  # so that busy times take few transactions
RETRY_SECONDS = 1.0


class RecordQueue:
    def __init__(
        self, state_dir: Path, request: str = "record", gather_seconds: float = GATHER_SECONDS
    ) -> None:
        self._request, self._gather_seconds = request, gather_seconds
        self._bytes_put = self._bytes_sent = 0  # each is changed by one thread alone
        self._socket = state_dir / control.LEARNER_SOCKET
        self._waiting: deque[bytes] = deque()  # including those on their way
        self._has_records, self._is_urgent = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def put(self, record: msgspec.Struct, is_urgent: bool = False) -> bool:
        """False if it was dropped. Only for the worker's event loop."""
        is_full = self._bytes_put - self._bytes_sent >= MAX_WAITING_BYTES
        if is_full or len(self._waiting) >= MAX_WAITING:
            return False
        encoded = msgspec.msgpack.encode(record)
        self._bytes_put += len(encoded)
        self._waiting.append(encoded)
        if is_urgent:
            self._is_urgent.set()
        if not self._has_records.is_set():
            self._has_records.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._send_all, daemon=True)
            self._thread.start()
        return True

    def drain(self, seconds: float) -> int:
        """Give what is waiting this long to reach the learner. Returns how many are left."""
        deadline = time.monotonic() + seconds
        while self._waiting and time.monotonic() < deadline:
            self._is_urgent.set()
            time.sleep(0.01)
        return len(self._waiting)

    def _send_all(self) -> None:
        while self._has_records.wait():
            self._is_urgent.wait(self._gather_seconds)
            self._is_urgent.clear()
            self._has_records.clear()
            if not self._send_batch():
                time.sleep(RETRY_SECONDS)
            if self._waiting:
                self._has_records.set()
            if len(self._waiting) >= BATCH_RECORDS:
                self._is_urgent.set()

    def _send_batch(self) -> bool:
        batch = list(islice(self._waiting.copy(), BATCH_RECORDS))
        try:
            if batch:
                payload = msgspec.msgpack.encode(list(map(msgspec.Raw, batch)))
                control.request(self._socket, {"do": self._request}, payload)
        except SpamfilterError:
            return False
        for _ in batch:
            self._waiting.popleft()
        self._bytes_sent += sum(map(len, batch))
        return True
