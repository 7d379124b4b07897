"""What the daemon claims before it loads anything slow: its state directory and its sockets.

An MTA that connects during a start then waits a moment, instead of passing its mail unscored. So
this module must stay quick to import. Raises SpamfilterError with the cause.
"""

import contextlib
import fcntl
import os
import socket
from pathlib import Path

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.server import listeners
from spamfilterd.settings.address import parse_address
from spamfilterd.settings.schema import OFF, Settings
from spamfilterd.store.ownership import make_state_dir


class Sockets:
    """`closing` closes and removes them. The lock lasts as long as the process."""

    def __init__(self, settings: Settings, closing: contextlib.ExitStack) -> None:
        self.closing = closing
        self.lock = _lock(settings.state_dir)
        mode = int(settings.socket_mode, 8)
        self.metrics = self._listen(settings.metrics)
        self.console = self._listen(settings.console)
        self.spamd = self._listen(settings.spamd, mode, settings.spamd_group)
        self.milter = None  # with pymilter, libmilter keeps the socket to itself
        address = parse_address(settings.socket)
        if settings.milter_engine == "pymilter":
            from spamfilterd.server.milter import pymilter

            with listeners.preparing(address, mode, settings.socket_group):
                pymilter.listen(address)
            closing.callback(listeners.remove, address)
        else:
            self.milter = self._listen(settings.socket, mode, settings.socket_group)
        if address.path and settings.socket_group is None:
            listeners.offer_to_postfix(address.path)

    def _listen(self, text: str, mode: int = 0, group: str | None = None) -> socket.socket | None:
        if text == OFF:
            return None
        address = parse_address(text)
        listener = self.closing.enter_context(listeners.listen(address, mode, group))
        self.closing.callback(listeners.remove, address)
        return listener


def _lock(folder: Path) -> int:
    try:
        make_state_dir(folder)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise SpamfilterError(
            f"another spamfilterd is using {folder}: stop it, or give --state-dir"
        ) from None
    except OSError as error:
        raise unusable_state_dir(folder, error) from None
    return descriptor


def unusable_state_dir(folder: Path, error: OSError) -> SpamfilterError:
    return SpamfilterError(
        f"cannot use the state directory {folder}: {error.strerror}; give --state-dir"
    )
