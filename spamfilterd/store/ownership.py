"""Whatever root creates in the state directory must belong to the directory's owner."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


def make_state_dir(path: Path) -> None:
    """Create the state directory if it is missing. Teachers must be able to reach its socket."""
    path.parent.mkdir(parents=True, exist_ok=True)
    make_folder(path, 0o755)


def make_folder(path: Path, mode: int) -> None:
    with contextlib.suppress(FileExistsError):
        path.mkdir(mode)
        path.chmod(mode)  # whatever the umask


@contextlib.contextmanager
def locked_folder(state_dir: Path, path: Path) -> Iterator[None]:
    """Make a folder of published files, and keep all other threads and processes out of it."""
    with as_owner(state_dir):
        make_folder(path, 0o750)
    folder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextlib.contextmanager
def as_owner(state_dir: Path) -> Iterator[None]:
    """Act as the directory's owner if we are root. This holds for the whole process."""
    owner = state_dir.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        yield
        return
    group = os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
