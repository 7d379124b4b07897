"""The daemon's listening sockets. Failing to open one raises SpamfilterError with the cause.

A unix socket left by a dead daemon is replaced; one that still answers is never touched.
"""

import contextlib
import errno
import grp
import os
import socket
import stat
from collections.abc import Iterator

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.address import Address

USUAL_MTA_GROUP = "postfix"


def listen(address: Address, mode: int = 0o660, group: str | None = None) -> socket.socket:
    with preparing(address, mode, group):
        listener = socket.create_server(
            address.target, family=address.family, backlog=socket.SOMAXCONN
        )
    if not address.path:  # inherited by each connection
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)  # the workers that lose the race to accept must not wait
    return listener


@contextlib.contextmanager
def preparing(address: Address, mode: int, group: str | None) -> Iterator[None]:
    """Around the call that binds a socket: makes way for it, and gives it its mode and group."""
    gid = group_id(group) if group and address.path else -1
    try:
        if address.path:
            _make_way(address.path)
        with _umask(0o777 & ~mode):
            yield
    except OSError as error:
        raise SpamfilterError(f"cannot listen on {address}: {error.strerror}") from None
    try:
        if gid >= 0:
            os.chown(address.path, -1, gid)
    except OSError as error:
        remove(address)
        raise SpamfilterError(
            f"cannot give {address} to the group {group}: {error.strerror}; "
            "the daemon's user must be a member of it"
        ) from None


def remove(address: Address) -> None:
    if address.path:
        with contextlib.suppress(OSError):
            os.unlink(address.path)


def group_id(name: str) -> int:
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        raise SpamfilterError(f"there is no group {name!r} to give the socket to") from None


def _make_way(path: str) -> None:
    with _umask(0o022):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise OSError(errno.EEXIST, "something that is not a socket is there")
    with socket.socket(socket.AF_UNIX) as test:
        test.setblocking(False)
        if test.connect_ex(path) in (0, errno.EAGAIN):
            raise OSError(errno.EADDRINUSE, "another program is listening there")
    os.unlink(path)


def offer_to_postfix(path: str) -> None:
    """Unless the directory chose a group, pick the one that spares most admins a chgrp."""
    with contextlib.suppress(SpamfilterError, PermissionError):
        if not os.stat(os.path.dirname(path)).st_mode & stat.S_ISGID:
            os.chown(path, -1, group_id(USUAL_MTA_GROUP))


@contextlib.contextmanager
def _umask(mask: int) -> Iterator[None]:
    earlier = os.umask(mask)
    try:
        yield
    finally:
        os.umask(earlier)
