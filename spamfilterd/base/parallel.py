"""Apply a function to a stream on every core, keeping order and bounding memory.

Workers are forked, so they inherit the function and the model behind it, and import nothing. A
stream that fits in one batch starts none. A worker's exception is raised in the caller; a worker's
death raises SpamfilterError. About MAX_BYTES_AHEAD are read ahead, plus one item per worker.
"""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from spamfilterd.base.errors import SpamfilterError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # one reader cannot feed more
BATCH_ITEMS = 128
BATCH_BYTES = 1 << 20
MAX_BYTES_AHEAD = 32 << 20

_function: Callable[[Any], Any]


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], size: Callable[[Item], int]
) -> Iterator[Result]:
    """`map(function, items)`. Items and results must pickle; `size` gives an item's bytes."""
    batches = in_batches(items, size, BATCH_ITEMS, BATCH_BYTES)
    first = deque(islice(batches, 2))
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS) if len(first) == 2 else 1
    batches = chain((first.popleft() for _ in range(len(first))), batches)
    if workers > 1:
        return _in_workers(function, batches, workers)
    return (function(item) for batch, _ in batches for item in batch)


def in_batches(
    items: Iterable[Item], size: Callable[[Item], int], most_items: int, enough_bytes: int
) -> Iterator[tuple[list[Item], int]]:
    """Each batch, with its bytes."""
    batch: list[Item] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += size(item)
        if len(batch) == most_items or weight >= enough_bytes:
            yield batch, weight
            batch, weight = [], 0
    if batch:
        yield batch, weight


def _in_workers(
    function: Callable[[Item], Result], batches: Iterator[tuple[list[Item], int]], workers: int
) -> Iterator[Result]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), _start_worker, (function,))
    pending: deque[tuple[Future[list[Result]], int]] = deque()
    try:
        for batch, weight in batches:
            pending.append((pool.submit(_run_batch, batch), weight))
            while len(pending) > 4 * workers or (
                len(pending) > workers and sum(ahead for _, ahead in pending) > MAX_BYTES_AHEAD
            ):
                yield from pending.popleft()[0].result()
        while pending:
            yield from pending.popleft()[0].result()
    except BrokenExecutor as error:
        raise SpamfilterError("a worker process died, perhaps for lack of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(function: Callable[[Any], Any]) -> None:
    import gc
    import threading

    global _function
    _function = function
    gc.freeze()  # collections would otherwise copy every page shared with the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run_batch(batch: list[Any]) -> list[Any]:
    return [_function(item) for item in batch]
