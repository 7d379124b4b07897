"""The daemon is healthy if a message sent through its own socket gets a verdict.

/healthz, systemd's readiness and its watchdog all rest on that probe. Nothing here raises.
"""

import threading
import time

from spamfilterd.admin.milter_client import probe
from spamfilterd.base import log
from spamfilterd.server import process

PROBE_SECONDS = 5.0
FRESH_SECONDS = 0.2  # however often we are asked, we probe no more often than this
STARTING_SECONDS = 1.0
PINGS_PER_PERIOD = 4


class Health:
    def __init__(self, address: str) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._problem, self._stale_at = "", 0.0

    def problem(self) -> str:
        """What is wrong, or ""."""
        with self._lock:
            if time.monotonic() >= self._stale_at:
                problem = probe(self._address, PROBE_SECONDS)
                if problem != self._problem:
                    outcome = f"failed: {problem}" if problem else "passes again"
                    log.event("error" if problem else "info", f"the health probe {outcome}")
                self._problem, self._stale_at = problem, time.monotonic() + FRESH_SECONDS
            return self._problem

    def wait_until_serving(self) -> None:
        probe(self._address, STARTING_SECONDS)

    def report_to_systemd(self) -> None:
        """In the background: say when we are ready, then feed the watchdog while we are well."""
        if process.is_under_systemd():
            threading.Thread(target=self._report, name="watchdog", daemon=True).start()

    def _report(self) -> None:
        while self.problem():
            time.sleep(STARTING_SECONDS)
        process.notify_systemd(f"READY=1\nSTATUS=Filtering mail on {self._address}")
        period = process.watchdog_seconds()
        while period:
            if not self.problem():
                process.notify_systemd("WATCHDOG=1")
            time.sleep(period / PINGS_PER_PERIOD)
