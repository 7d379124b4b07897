"""Whether an MTA's idea of our socket is the real one, and whether it may use it. Never raises."""

import contextlib
import grp
import os
import pwd
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from spamfilterd.admin.doctor.advice import Finding
from spamfilterd.checks.networks import is_loopback
from spamfilterd.settings.address import Address

_EVERY_INTERFACE = ("0.0.0.0", "::")


def is_same_socket(theirs: Address, ours: Address) -> bool:
    if theirs.path or ours.path:
        return os.path.realpath(theirs.path or "/") == os.path.realpath(ours.path or "/")
    hosts = {"127.0.0.1" if host == "localhost" else host for host in (theirs.host, ours.host)}
    return theirs.port == ours.port and (len(hosts) == 1 or ours.host in _EVERY_INTERFACE)


def check_exposure(address: Address) -> Iterator[Finding]:
    if not address.path and address.host != "localhost" and not is_loopback(address.host):
        yield Finding(
            f"{address} is open to the network, and its protocol has no authentication",
            f"listen on inet:127.0.0.1:{address.port}, or let a firewall admit the MTAs alone",
            is_fault=False,
        )


def check_access(path: str, account: str, root: Path) -> Iterator[Finding]:
    """Check by the mode bits that `account`, confined to `root`, can connect to the socket."""
    # A missing socket is the probe's to report, and a missing account Postfix's.
    with contextlib.suppress(KeyError, OSError):
        user = pwd.getpwnam(account)
        group = grp.getgrgid(user.pw_gid).gr_name
        socket = Path(path).resolve()
        for folder in reversed(socket.parents):
            if folder.is_relative_to(root.resolve()) and not _permits(user, folder, stat.S_IXOTH):
                name = shlex.quote(str(folder))
                yield Finding(
                    f"the user {account} cannot enter {folder}, on the way to the socket",
                    f"chgrp {group} {name} && chmod g+x {name}",
                )
        if not _permits(user, socket, stat.S_IWOTH):
            yield Finding(
                f"the user {account} may not write to the socket {socket}",
                f'set socket_group = "{group}" and socket_mode = "0660", add the daemon\'s user '
                f"to that group, and restart spamfilterd",
            )


def _permits(user: pwd.struct_passwd, path: Path, bit_for_others: int) -> bool:
    status = path.stat()
    is_member = status.st_gid in os.getgrouplist(user.pw_name, user.pw_gid)
    shift = 6 if status.st_uid == user.pw_uid else 3 if is_member else 0
    return bool(status.st_mode & bit_for_others << shift)
