"""Sockets in another process's network namespace."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def in_network_of(pid, function):
    """Call `function` there. The sockets that it opens stay there, and we stay here."""

    def inside():
        with Path(f"/proc/{pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0
        return function()

    with ThreadPoolExecutor(1) as thread:  # only that thread changes networks
        return thread.submit(inside).result()
