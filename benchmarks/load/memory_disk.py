"""File systems in memory, seen only by this process and the children that it starts later."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNS = 0x20000


@contextmanager
def memory_disk(size: str) -> Iterator[Path]:
    """A new, empty file system of `size`, such as "64m". Needs root."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS):
        raise OSError(f"no mount namespace: {os.strerror(ctypes.get_errno())}")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    with tempfile.TemporaryDirectory() as path:
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", path], check=True
        )
        try:
            yield Path(path)
        finally:
            subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def temporary_files_in_memory() -> Iterator[None]:
    """For a test MTA's queue: with no disk, its fsyncs neither take time nor add noise."""
    with memory_disk("4g") as path:
        before, tempfile.tempdir = tempfile.tempdir, str(path)
        try:
            yield
        finally:
            tempfile.tempdir = before
