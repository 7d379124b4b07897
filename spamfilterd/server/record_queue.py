"""A worker's bounded queue of records for the learner.

`put` never waits and never raises. A thread sends the records on in batches, and keeps trying while
the learner or its store is down. Past MAX_WAITING, new records are dropped. A batch whose answer
is lost is sent again, so a record may arrive twice.
"""

import threading
import time
from collections import deque
from itertools import islice
from pathlib import Path

import msgspec

from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.records import Record

MAX_WAITING = 10_000
BATCH_RECORDS = 200
GATHER_SECONDS = 0.1  # so that busy times take few transactions
RETRY_SECONDS = 1.0


class RecordQueue:
    def __init__(self, state_dir: Path) -> None:
        self._socket = state_dir / control.LEARNER_SOCKET
        self._waiting: deque[Record] = deque()  # including those on their way
        self._has_records, self._is_urgent = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def put(self, record: Record, is_urgent: bool = False) -> bool:
        """False if it was dropped. Only for the worker's event loop."""
        if len(self._waiting) >= MAX_WAITING:
            return False
        self._waiting.append(record)
        if is_urgent:
            self._is_urgent.set()
        self._has_records.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._send_all, daemon=True)
            self._thread.start()
        return True

    def drain(self, seconds: float) -> None:
        """Give what is waiting this long to reach the learner."""
        deadline = time.monotonic() + seconds
        self._is_urgent.set()
        while self._waiting and time.monotonic() < deadline:
            time.sleep(0.01)

    def _send_all(self) -> None:
        while self._has_records.wait():
            self._is_urgent.wait(GATHER_SECONDS)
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
                control.request(self._socket, {"do": "record"}, msgspec.msgpack.encode(batch))
        except SpamfilterError:
            return False
        for _ in batch:
            self._waiting.popleft()
        return True
