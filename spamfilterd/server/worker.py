"""A worker process: one event loop that serves the milter and spamd sockets.

On SIGTERM, or once scoring is stuck, it takes no new connection, and ends when its messages in
flight are done, or after `drain_seconds`. While the loop turns, the supervisor sees a heartbeat.
"""

import asyncio
import signal
import socket
import time
from typing import Protocol

from spamfilterd.base import log
from spamfilterd.server import counters, process
from spamfilterd.server.milter.builtin import BuiltinEngine
from spamfilterd.server.milter.pymilter import PymilterEngine
from spamfilterd.server.scanner import Scanner

TICK_SECONDS = 0.25
DRAIN_TICK_SECONDS = 0.05
# Postfix tells us of a message only at DATA, so an idle connection gets this long to show one.
QUIET_SECONDS = 1.0
LAST_RECORDS_SECONDS = 0.5
GIVE_UP_SHARE = 0.5  # of stuck_seconds: how long one step of a scan may take


class FrontEnd(Protocol):
    def stop_listening(self) -> None: ...


class Worker:
    def __init__(self, name: str, scanner: Scanner, row: counters.Row) -> None:
        self._name, self._scanner, self._row = name, scanner, row
        self._stopping = asyncio.Event()
        self._front_ends: list[FrontEnd] = []
        self._scans_seen, self._was_busy = 0, False

    def run(self, milter: socket.socket | None, spamd: socket.socket | None) -> None:
        """Without a `milter` socket, libmilter has its own."""
        # Not `asyncio.run`, which would wait for a stuck thread. The process ends right after.
        asyncio.new_event_loop().run_until_complete(self._serve(milter, spamd))

    async def _serve(self, milter: socket.socket | None, spamd: socket.socket | None) -> None:
        scanner = self._scanner
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._stopping.set)
        self._front_ends.append(
            BuiltinEngine(scanner, milter) if milter else PymilterEngine(scanner)
        )
        if spamd is not None:
            from spamfilterd.server.spamd import SpamdFrontEnd

            self._front_ends.append(front_end := SpamdFrontEnd(scanner, spamd))
            await front_end.listen()
        stopped = asyncio.create_task(self._stopping.wait())
        while not stopped.done():
            self._tick()
            await asyncio.wait([stopped], timeout=TICK_SECONDS)
        self._stop_listening()
        await self._drain()
        queues = (scanner.records, scanner.history.queue)
        if lost := sum(queue.drain(LAST_RECORDS_SECONDS) for queue in queues):
            log.event("warning", f"records that did not reach the learner: {lost:,}")

    def _stop_listening(self) -> None:
        while self._front_ends:
            self._front_ends.pop().stop_listening()

    def _tick(self) -> None:
        scanner, values = self._scanner, self._row.values
        patience = scanner.live.current().settings.stuck_seconds * GIVE_UP_SHARE
        if scanner.steps.thread_busy_seconds() > patience and not values[counters.IS_STUCK]:
            log.event("error", f"{self._name} is stuck: it leaves new mail to the others, and ends")
            values[counters.IS_STUCK] = 1
            self._stop_listening()
            self._stopping.set()
            scanner.steps.give_up(f"scoring has been stuck for over {patience:g} s")
        is_busy, self._scans_seen = scanner.scans != self._scans_seen, scanner.scans
        if self._was_busy and not is_busy:
            process.release_memory()
        self._was_busy = is_busy
        values[counters.CONNECTIONS] = len(scanner.connections)
        values[counters.IN_FLIGHT] = len(scanner.in_flight)
        scanner.gatherer.follow(scanner.live.engine.settings)
        values[counters.IS_DNS_DOWN] = scanner.gatherer.is_dns_down
        values[counters.HEARTBEAT] += 1

    async def _drain(self) -> None:
        scanner, last_busy = self._scanner, time.monotonic()
        settings = scanner.live.engine.settings
        seconds = settings.drain_seconds
        if self._row.values[counters.IS_STUCK]:  # our successor starts only when we have ended
            seconds = min(seconds, settings.stuck_seconds * (1 - GIVE_UP_SHARE))
        deadline = last_busy + seconds
        while scanner.connections and time.monotonic() < min(deadline, last_busy + QUIET_SECONDS):
            await asyncio.sleep(DRAIN_TICK_SECONDS)
            self._tick()
            if scanner.in_flight or self._was_busy:
                last_busy = time.monotonic()
        if unfinished := len(scanner.in_flight):
            log.event(
                "warning",
                f"{seconds:g} s of draining have passed; unfinished messages: {unfinished}",
            )
