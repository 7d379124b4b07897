"""Running a coroutine without a task for as long as it does not wait.

Most messages wait for nothing, and a task would cost each of them a turn of the event loop.
Until its first wait such a coroutine has no current task, which `asyncio.timeout` and `TaskGroup`
insist on. Code that uses them goes in a task of its own, which the coroutine awaits.
"""

import asyncio
import types
from collections.abc import Coroutine, Generator
from typing import Any


def run_eagerly(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None] | None:
    """Run it now. If it has to wait, returns the task in which it goes on."""
    try:
        awaited = coroutine.send(None)
    except StopIteration:
        return None
    if awaited is not None:
        awaited._asyncio_future_blocking = False  # as a task does, so that others may await it too
    return asyncio.create_task(_go_on(coroutine, awaited))


async def _go_on(coroutine: Coroutine[Any, Any, None], awaited: asyncio.Future[Any] | None) -> None:
    if awaited is not None:
        await asyncio.wait([awaited])
    await _rest_of(coroutine)


@types.coroutine
def _rest_of(coroutine: Any) -> Generator[Any, None, None]:
    yield from coroutine  # `await` refuses a coroutine that has begun
