"""The daemon's listening sockets. Failing to open one raises SpamfilterError with the cause.

A unix socket left by a dead daemon is replaced; one that still answers is never touched.
"""

import contextlib
import errno
import grp
import os
import socket
import stat
from collections.abc import Callable, Iterator

import milter

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.address import Address

USUAL_MTA_GROUP = "postfix"


def listen(address: Address, mode: int = 0o660, group: str | None = None) -> socket.socket:
    return _open(address, mode, group, _bind)


def listen_for_milter(address: Address, mode: int, group: str | None) -> socket.socket:
    """Have libmilter listen, and return its socket. The filter must be registered already."""
    listener = _open(address, mode, group, _bind_libmilter)
    if address.path and group is None:
        _offer_to_postfix(address.path)
    return listener


def close(listener: socket.socket, address: Address) -> None:
    if address.path:
        with contextlib.suppress(OSError):
            os.unlink(address.path)
    listener.close()


def group_id(name: str) -> int:
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        raise SpamfilterError(f"there is no group {name!r} to give the socket to") from None


def _open(
    address: Address, mode: int, group: str | None, bind: Callable[[Address], socket.socket]
) -> socket.socket:
    gid = group_id(group) if group and address.path else -1
    try:
        if address.path:
            _make_way(address.path)
        with _umask(0o777 & ~mode):
            listener = bind(address)
        if gid >= 0:
            os.chown(address.path, -1, gid)
    except OSError as error:
        raise SpamfilterError(f"cannot listen on {address}: {error.strerror}") from None
    if not address.path:  # inherited by each connection
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setblocking(False)  # the workers that lose the race to accept must not wait
    return listener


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


def _bind(address: Address) -> socket.socket:
    return socket.create_server(address.target, family=address.family, backlog=socket.SOMAXCONN)


def _bind_libmilter(address: Address) -> socket.socket:
    kind = "inet6" if address.family == socket.AF_INET6 else "inet"
    host = address.host if kind == "inet6" or address.path else socket.gethostbyname(address.host)
    milter.setconn(str(address) if address.path else f"{kind}:{address.port}@[{host}]")
    earlier = _open_sockets()
    try:
        milter.opensocket(False)
    except milter.error:
        close(_bind(address), address)  # libmilter tells only syslog why; this raises the cause
        raise OSError(errno.EINVAL, "libmilter refused it") from None
    # libmilter does not give out its descriptor.
    (descriptor,) = _open_sockets() - earlier
    return socket.socket(fileno=descriptor)


def _open_sockets() -> set[int]:
    found = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                found.add(descriptor)
    return found


def _offer_to_postfix(path: str) -> None:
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
