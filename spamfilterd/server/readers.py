"""Callbacks for sockets that have input, at a fraction of the cost of asyncio's `add_reader`.

A milter connection often lives for one message, so registering it matters. These sockets are in an
epoll set of their own, which the event loop watches as one descriptor.
"""

import asyncio
import select
import socket
from collections.abc import Callable

EVENTS_AT_ONCE = 32  # then the loop's timers and other work get their turn


class Readers:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._callbacks: dict[int, Callable[[], None]] = {}
        asyncio.get_running_loop().add_reader(self._epoll.fileno(), self._dispatch)

    def add(self, watched: socket.socket, callback: Callable[[], None]) -> None:
        """The callback must cope with being called when there is no input after all."""
        self._callbacks[watched.fileno()] = callback
        self._epoll.register(watched, select.EPOLLIN)

    def discard(self, watched: socket.socket) -> None:
        if self._callbacks.pop(watched.fileno(), None):
            self._epoll.unregister(watched)

    def _dispatch(self) -> None:
        left = EVENTS_AT_ONCE
        while left and (ready := self._epoll.poll(0, left)):
            left -= len(ready)
            for descriptor, _ in ready:
                if callback := self._callbacks.get(descriptor):
                    callback()
