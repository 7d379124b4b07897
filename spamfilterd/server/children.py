"""A child process that is kept running: when it ends it is forked again, with back-off.

A child that ends within STEADY_SECONDS waits twice as long as the one before it, up to
MAX_DELAY_SECONDS. Nothing here blocks or raises: a failed fork counts as an early end.
"""

import contextlib
import gc
import os
import signal
import time
from collections.abc import Callable

from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.server import process

FIRST_DELAY_SECONDS = 0.1
MAX_DELAY_SECONDS = 10.0
STEADY_SECONDS = 5.0
HANDLED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD)


class Child:
    def __init__(self, name: str, run: Callable[[], None]) -> None:
        self.name = name
        self.pid: int | None = None
        self.due = 0.0  # when to start it, while it is not running
        self._run = run
        self._started = self._delay = 0.0
        self._is_restarting = False

    def start_if_due(self) -> None:
        if self.pid is not None or time.monotonic() < self.due:
            return
        self._started, parent = time.monotonic(), os.getpid()
        process.release_memory()
        gc.freeze()  # or the child's collector would touch, and so copy, every shared page
        # Held back until the child has dropped our handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        try:
            self.pid = os.fork() or self._become_child(parent)
        except OSError as error:
            log.event("error", f"cannot start {self.name}: {error.strerror}")
            self._back_off()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def reap(self) -> str:
        """If the child has just ended unasked, say how and schedule the next. Otherwise ""."""
        if self.pid is None:
            return ""
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if not pid:
            return ""
        self.pid = None
        if self._is_restarting:
            self.due, self._is_restarting = 0.0, False
            return ""
        self._back_off()
        code = os.waitstatus_to_exitcode(status)
        how = f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"
        return f"{self.name} (pid {pid}) {how}; the next starts in {self._delay:g} s"

    def restart(self) -> None:
        """Have it end, and the next one start at once."""
        self._is_restarting = self.pid is not None
        self.send(signal.SIGTERM)

    def send(self, number: signal.Signals) -> None:
        if self.pid is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _back_off(self) -> None:
        now = time.monotonic()
        if now - self._started > STEADY_SECONDS:
            self._delay = 0.0
        else:
            self._delay = min(max(2 * self._delay, FIRST_DELAY_SECONDS), MAX_DELAY_SECONDS)
        self.due = now + self._delay

    def _become_child(self, parent: int) -> int:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            # A terminal or killall signals us all; what those two mean is the supervisor's affair.
            for number in HANDLED_SIGNALS:
                is_ignored = number in (signal.SIGINT, signal.SIGHUP)
                signal.signal(number, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
            process.end_with(parent)
            self._run()
            status = 0
        except SystemExit as leaving:
            status = int(bool(leaving.code))
        except SpamfilterError as error:
            log.event("error", f"{self.name}: {error}")
        except BaseException as error:
            log.event("error", f"{self.name} failed: {log.describe(error)}")
        finally:
            os._exit(status)
