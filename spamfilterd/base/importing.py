"""Importing large libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_imports() -> Iterator[None]:
    """What is imported in the block lasts as long as the process, so the collector leaves it be.

    Searching it for garbage, during the imports and again at exit, costs a short command a fifth
    of its time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
