"""Where the computing steps of a scan run, so that no message holds up the others for long.

A small message's steps run at once, on the event loop. A large one's run on the worker's one side
thread, in turn, which bounds memory. A step that is still on the loop after SLICE_SECONDS is
interrupted by a timer signal and begun again on that thread. So a step must be safe to run twice,
and beside another. If the thread is stuck, `give_up` makes all who wait for it raise Stuck.
"""

import asyncio
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any, TypeVar, TypeVarTuple

from spamfilterd.server import process
from spamfilterd.server.spool import Spool

SLICE_SECONDS = 0.1  # the timer's period, so a step is interrupted after one to two of these
# The loop gives up the GIL at each system call, and by default waits 5 ms to get it back.
SWITCH_SECONDS = 0.0002

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Stuck(Exception):
    """The side thread has been at one step for too long."""


class _Interrupted(BaseException):
    """Not an Exception, so that no handler inside a step takes it for its own."""


class Steps:
    """Only for a worker's main thread, whose SIGALRM it takes over."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "side", initializer=process.use_any_core)
        self._waiting: set[asyncio.Future[Any]] = set()
        self._beginning = asyncio.Lock()
        self._thread_busy_since: float | None = None
        self._slices: int | None = None  # how often the timer has found the step now on the loop
        self._stuck: Stuck | None = None
        sys.setswitchinterval(SWITCH_SECONDS)
        signal.signal(signal.SIGALRM, self._on_timer)
        signal.setitimer(signal.ITIMER_REAL, SLICE_SECONDS, SLICE_SECONDS)

    async def run(
        self, spool: Spool, step: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Call `step`, which works on the message in `spool`."""
        if not spool.is_large:
            try:
                try:
                    self._slices = 0
                    return step(*arguments)
                finally:
                    self._slices = None
            except _Interrupted:
                pass
        return await self._on_thread(spool, lambda: step(*arguments))

    async def run_first(self, spool: Spool, step: Callable[[Spool], Result]) -> Result:
        """As `run`, but large messages begin one at a time, so those begun are finished first.

        Otherwise a whole crowd would be read, and held in memory, before any of it was scored.
        """
        if not spool.is_large:
            return await self.run(spool, step, spool)
        async with self._beginning:
            return await self.run(spool, step, spool)

    def thread_busy_seconds(self) -> float:
        """How long the side thread has been at its present step."""
        since = self._thread_busy_since
        return 0.0 if since is None else time.monotonic() - since

    def give_up(self, reason: str) -> None:
        self._stuck = Stuck(reason)
        for future in self._waiting:
            future.cancel()

    def _on_timer(self, _signal: int, frame: FrameType | None) -> None:
        if self._slices is not None:
            self._slices += 1
            if self._slices > 1 and not _is_importing(frame):
                self._slices = None
                raise _Interrupted

    async def _on_thread(self, spool: Spool, step: Callable[[], Result]) -> Result:
        def timed() -> Result:
            self._thread_busy_since = time.monotonic()
            try:
                return step()
            finally:
                self._thread_busy_since = None
                spool.release_pages()

        if self._stuck:
            raise self._stuck
        future: asyncio.Future[Any] = asyncio.wrap_future(self._thread.submit(timed))
        self._waiting.add(future)
        try:
            result: Result = await future
        except asyncio.CancelledError:
            if self._stuck:
                raise self._stuck from None
            raise
        finally:
            self._waiting.remove(future)
        return result


def _is_importing(frame: FrameType | None) -> bool:
    """A library that is first needed by a step may not survive being half imported."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
