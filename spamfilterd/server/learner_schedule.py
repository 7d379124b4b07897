"""When the learner starts its child, and what it makes of the outcome.

One child runs at a time. After a refit it rests for a multiple of the time taken, and after a
failure for twice as long as the last time, up to an hour.
"""

import logging
import os
import subprocess
import sys
import time

import msgspec

from spamfilterd.learning.corrections import MAX_LABELS
from spamfilterd.learning.influence import LEAST_PER_CLASS
from spamfilterd.learning.publisher import Synced
from spamfilterd.server import learner_job
from spamfilterd.settings.load import Settings
from spamfilterd.settings.sending import encode_settings
from spamfilterd.store.database import Database

FIRST_ROUND_SECONDS, ROUND_SECONDS = 600.0, 3600.0  # for what falls due by age
REST_FACTOR = 4
RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)


class Schedule:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._child: subprocess.Popen[bytes] | None = None
        self._began = self._rested = self._retry = 0.0
        self._round = time.monotonic() + min(FIRST_ROUND_SECONDS, self._round_seconds())
        self._started_on = self._done_with = -1  # revisions
        self._failures_in_a_row = 0
        self.failures = 0

    @property
    def failing(self) -> bool:
        return self._failures_in_a_row > 0

    def step(self, synced: Synced, counts: dict[str, int], untried: int) -> None:
        if self._child is not None:
            if (status := self._child.poll()) is not None:
                self._ended(status)
            return
        if time.monotonic() < self._retry or not self._wanted(synced, counts, untried):
            return
        with self._database.trainer(wait=False) as free:
            if not free:
                return
        self._began, self._started_on = time.monotonic(), synced.state.revision
        self._retry = self._began + RETRY_SECONDS
        command = [sys.executable, "-P", "-m", learner_job.__name__]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
        orders = learner_job.Orders(encode_settings(self._settings), synced.needs_build)
        assert self._child.stdin is not None
        self._child.stdin.write(msgspec.json.encode(orders) + b"\n")

    def stop(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.communicate()
            self._child = None

    def _wanted(self, synced: Synced, counts: dict[str, int], untried: int) -> bool:
        """A cheap guess. The child reads the whole ledger, and decides."""
        learning, now = self._settings.learning, time.monotonic()
        is_in_use = synced.state.last_label or synced.state.key_serial
        if synced.needs_build or (is_in_use and now >= self._round):
            return True
        if now < self._rested or synced.state.revision == self._done_with:
            return False
        return max(counts.values()) > learning.keep_messages * 1.01 or (
            untried >= min(learning.retrain_labels, MAX_LABELS)
            and min(counts.values()) >= LEAST_PER_CLASS
            and not synced.state.pinned
        )

    def _ended(self, status: int) -> None:
        self.stop()
        now = time.monotonic()
        if status == 0:
            self._failures_in_a_row, self._done_with = 0, self._started_on
            self._rested = now + min(REST_FACTOR * (now - self._began), ROUND_SECONDS)
            self._round = now + self._round_seconds()
        elif status != os.EX_TEMPFAIL:
            delay = min(RETRY_SECONDS * 2 ** min(self._failures_in_a_row, 20), ROUND_SECONDS)
            log.error("the trainer ended with status %d: next try in %.0f s", status, delay)
            self.failures += 1
            self._failures_in_a_row += 1
            self._retry = now + delay

    def _round_seconds(self) -> float:
        return min(ROUND_SECONDS, self._settings.learning.retrain_hours * 3600)
