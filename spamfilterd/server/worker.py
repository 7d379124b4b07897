"""A worker process: the front ends on their threads, and scoring on the main one.

On SIGTERM, or once scoring has been stuck, it takes no new connection, and ends when its messages
in flight are done, or after `drain_seconds`. It raises if a front end's thread ends.
"""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import milter

from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.engine.engine import Engine
from spamfilterd.server import counters, process
from spamfilterd.server.milter import MilterFrontEnd
from spamfilterd.server.reloading import Channel
from spamfilterd.server.scanner import Scanner

if TYPE_CHECKING:
    from spamfilterd.server.spamd import SpamdFrontEnd

TICK_SECONDS = 0.25
DRAIN_TICK_SECONDS = 0.05
# Postfix tells us of a message only at DATA, so an idle connection gets this long to show one.
QUIET_SECONDS = 1.0


class Worker:
    def __init__(
        self, engine: Engine, row: counters.Row, boss: counters.Row, channel: Channel
    ) -> None:
        self._scanner = Scanner(engine, row, self._retire)
        self._boss, self._channel = boss.values, channel
        self._generation = -1.0
        self._stopping = self._is_busy = False
        self._threads: list[threading.Thread] = []
        self._silent_pair = socket.socketpair()
        self._spamd: SpamdFrontEnd | None = None

    def run(self, milter_listener: socket.socket, spamd_listener: socket.socket | None) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGUSR1, lambda *_: None)
        process.use_small_stacks()
        self._milter = MilterFrontEnd(self._scanner, milter_listener.family != socket.AF_UNIX)
        self._milter.install()
        self._milter_descriptor = milter_listener.fileno()
        self._milter_thread = self._start(milter.main, "milter")
        if spamd_listener is not None:
            from spamfilterd.server.spamd import SpamdFrontEnd

            self._spamd = SpamdFrontEnd(self._scanner, spamd_listener)
            self._start(self._spamd.run, "spamd")
        while not self._stopping:
            self._work(TICK_SECONDS)
        self._stop_listening()
        self._drain()

    def _stop(self, *_signal: object) -> None:
        self._stopping = True
        self._scanner.wake()

    def _retire(self) -> None:
        """From a front end's thread, when scoring is stuck: leave new mail to the others."""
        self._stop()
        self._stop_listening()

    def _stop_listening(self) -> None:
        # libmilter's own stop would cut connections short. Give it a socket that stays silent.
        os.dup2(self._silent_pair[0].fileno(), self._milter_descriptor)
        signal.pthread_kill(self._milter_thread, signal.SIGUSR1)  # out of its wait on the real one
        if self._spamd:
            self._spamd.stop_listening()

    def _start(self, serve: Callable[[], None], name: str) -> int:
        thread = threading.Thread(target=serve, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        return thread.ident or 0

    def _work(self, seconds: float) -> None:
        """Score for so long, or until told to stop, then show signs of life."""
        scanner, until, stopping = self._scanner, time.monotonic() + seconds, self._stopping
        was_busy, self._is_busy = self._is_busy, False
        while (left := until - time.monotonic()) > 0 and self._stopping == stopping:
            self._is_busy |= scanner.run_next(left, self._take_up_reload)
        if was_busy and not self._is_busy:
            process.release_memory()
        for thread in self._threads:
            if not thread.is_alive():
                raise SpamfilterError(f"its {thread.name} thread has ended")
        opened, closed = milter.getdiag()
        requests = len(self._spamd.clients) if self._spamd else 0
        values = scanner.row.values
        values[counters.CONNECTIONS] = opened - closed + requests
        values[counters.IN_FLIGHT] = len(self._milter.in_flight) + requests
        values[counters.HEARTBEAT] += 1

    def _drain(self) -> None:
        values, last_busy = self._scanner.row.values, time.monotonic()
        deadline = last_busy + self._scanner.engine.settings.drain_seconds
        while time.monotonic() < min(deadline, last_busy + QUIET_SECONDS):
            self._work(DRAIN_TICK_SECONDS)
            if not values[counters.CONNECTIONS]:
                return
            if values[counters.IN_FLIGHT]:
                last_busy = time.monotonic()
        if unfinished := int(values[counters.IN_FLIGHT]):
            log.event("warning", f"drain_seconds have passed; unfinished messages: {unfinished}")

    def _take_up_reload(self) -> None:
        if self._boss[counters.GENERATION] == self._generation:
            return
        self._generation = self._boss[counters.GENERATION]
        if (settings := self._channel.receive()) is None:
            return
        try:
            self._scanner.engine = Engine(settings)
        except SpamfilterError as error:  # spoilt since the supervisor checked it
            self._scanner.count_error("reload", f"a worker keeps its settings: {error}")
