"""What every rival shares: a sandbox with no network, and processes that run as `nobody`.

Needs root. A rival that fails raises RuntimeError with its output; waits end after START_SECONDS.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tests.support.daemon import wait_for

LABELS = ("ham", "spam")
START_SECONDS = 300
CLONE_NEWNET = 0x40000000
UNPRIVILEGED: dict[str, Any] = {"user": "nobody", "group": "nogroup", "extra_groups": []}


def isolate() -> None:
    """Move this process, and so its children, to a network namespace with only loopback."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        sys.exit(f"no network namespace (needs root): {os.strerror(ctypes.get_errno())}")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def messages(directory: Path) -> list[Path]:
    """Both classes in file-name order, evenly interleaved as they would arrive."""
    classes = [sorted((directory / label).iterdir()) for label in LABELS]
    if not all(classes):
        sys.exit(f"{directory} needs messages in both ham/ and spam/")
    ranked = [(i / len(paths), path) for paths in classes for i, path in enumerate(paths)]
    return [path for _, path in sorted(ranked)]


def read(path: Path) -> bytes:
    """The message without any mbox separator line."""
    raw = path.read_bytes()
    return raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw


class Peer:
    """A filter living in `work`; `stack` stops its daemons."""

    def __init__(self, work: Path, stack: ExitStack) -> None:
        self.work, self.stack = work, stack
        env = {"PATH": os.environ["PATH"], "HOME": str(work)}
        self.options: dict[str, Any] = {"cwd": work, "env": env, **UNPRIVILEGED}
        self.launcher: list[str | Path] = []  # goes ahead of each command
        self.daemons: list[subprocess.Popen[bytes]] = []

    @property
    def pids(self) -> list[int]:
        """The daemons' main processes; their workers are these processes' children."""
        return [daemon.pid for daemon in self.daemons]

    def run(self, *argv: str | Path, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        done = subprocess.run(
            [*self.launcher, *argv], input=stdin, capture_output=True, **self.options
        )
        if done.returncode not in ok:
            raise RuntimeError(f"{argv[0]} exited {done.returncode}: {done.stderr!r}")
        return str(done.stdout, errors="replace")

    def seconds_to_enter(self) -> float:
        """What the launcher adds to the time of a command."""
        began = time.perf_counter()
        self.run("true")
        return time.perf_counter() - began

    def spawn(self, *argv: str | Path, ready: Callable[[str], bool]) -> None:
        """Start a daemon and wait until `ready(its log so far)`."""
        log = self.work / f"{argv[0]}.log"
        with log.open("wb") as out:
            daemon = subprocess.Popen(
                [*self.launcher, *argv], stdout=out, stderr=out, **self.options
            )
        self.stack.callback(daemon.wait)
        self.stack.callback(daemon.terminate)
        self.daemons.append(daemon)

        def started() -> bool:
            text = log.read_text(errors="replace")
            if daemon.poll() is not None:
                raise RuntimeError(f"{argv[0]} exited: {text[-2000:]}")
            return ready(text)

        wait_for(started, str(argv[0]), START_SECONDS)

    def stage(self, train: Path, label: str) -> Path:
        """Copy one class to where the unprivileged peer can read it."""
        folder = self.work / label
        folder.mkdir()
        for path in messages(train):
            if path.parent.name == label:
                (folder / path.name).write_bytes(read(path))
        return folder

    def train(self, train: Path) -> None:
        """Learn the messages in train/ham and train/spam."""
        raise NotImplementedError

    def start(self) -> None:
        """Get ready to score, after training."""

    def score(self, message: bytes) -> tuple[float, str]:
        """The score, higher for spam, and the default verdict: ham, unsure or spam."""
        raise NotImplementedError


@contextmanager
def sandbox() -> Iterator[tuple[Path, ExitStack]]:
    """Cut the network and give a work directory; everything is cleaned up on exit or SIGTERM."""
    isolate()
    os.umask(0o022)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="peer-") as work, ExitStack() as stack:
        shutil.chown(work, UNPRIVILEGED["user"], UNPRIVILEGED["group"])
        yield Path(work), stack
