"""The mail and the trained filters that the rows share. Each is set up on first use."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.load import mail
from benchmarks.rivals.bogofilter import Bogofilter
from benchmarks.rivals.peer import LABELS, UNPRIVILEGED
from benchmarks.rivals.rspamd import RspamdBayes
from benchmarks.rivals.spamassassin import SpamAssassin
from tests.support.daemon import Daemon

SPAMFILTER = Path(sys.executable).with_name("spamfilter")
RSPAMD_MILTER_PORT = 11332


class RspamdTrainee(RspamdBayes):
    """An untrained rspamd that can run beside the trained one."""

    PORT = 11335


class Rig:
    def __init__(
        self,
        corpora: Path,
        cache: Path,
        work: Path,
        stack: ExitStack,
        rounds: int,
        scale: float,
        is_quick: bool,
    ) -> None:
        self.corpora, self.cache, self.work, self.stack = corpora, cache, work, stack
        self.rounds, self.scale = rounds, scale
        self.is_quick = is_quick
        self.training = corpora / "spamassassin/train"
        self.rspamd_socket = work / "rspamd/milter.sock"

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def batch(self, messages: list[bytes], count: int, number: int) -> list[bytes]:
        """The mail for a round. It differs from round to round, if there is enough."""
        count = self.scaled(count)
        return [messages[(number * count + i) % len(messages)] for i in range(count)]

    def folder(self, name: str) -> Path:
        (self.work / name).mkdir()
        shutil.chown(self.work / name, UNPRIVILEGED["user"], UNPRIVILEGED["group"])
        return self.work / name

    @contextmanager
    def apart(self, name: str) -> Iterator[tuple[Path, ExitStack]]:
        """A place for a rival that is stopped once the block ends."""
        with ExitStack() as stack:
            yield self.folder(name), stack

    @cached_property
    def modern(self) -> list[bytes]:
        return mail.corpus(self.corpora / "modern")

    @cached_property
    def plain(self) -> list[bytes]:
        return mail.corpus(self.corpora / "spamassassin/test")

    @cached_property
    def nvdimm(self) -> list[bytes]:
        return mail.corpus(self.corpora / "nvdimm/test")

    @cached_property
    def model(self) -> Path:
        path = self.work / "trained.model"
        sources = [word for label in LABELS for word in (f"--{label}", self.training / label)]
        command = [SPAMFILTER, "train", *sources, "--output", path]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return path

    def daemon(self, name: str, **options: Any) -> Daemon:
        """Our daemon with default settings, two workers like the rivals, and an open socket."""
        flags = ["--model", str(self.model)]
        return Daemon(self.work / name, 'socket_mode = "0666"', flags, workers=2, **options)

    @cached_property
    def ours(self) -> Daemon:
        daemon = self.daemon("ours", socket_parent=self.work)
        self.stack.enter_context(daemon)
        return daemon

    @property
    def socket(self) -> Path:
        return Path(self.ours.socket.removeprefix("unix:"))

    @cached_property
    def rspamd_database(self) -> Path:
        dump = self.cache / "rspamd-3.12-redis.rdb"
        if not dump.exists():
            with self.apart("rspamd-training") as (work, stack):
                trainee = RspamdTrainee(work, stack)
                trainee.train(self.training)
                trainee.run("redis-cli", "-s", work / "redis.sock", "save")
                shutil.move(work / "dump.rdb", dump)
        return dump

    @cached_property
    def rspamd(self) -> RspamdBayes:
        work = self.folder("rspamd")
        shutil.copyfile(self.rspamd_database, work / "dump.rdb")
        sockets: list[Path | str] = [self.rspamd_socket, f"127.0.0.1:{RSPAMD_MILTER_PORT}"]
        rspamd = RspamdBayes(work, self.stack, sockets)
        rspamd.score(self.plain[0])  # stopped before its workers are up, it takes 20 s to end
        rspamd.start()
        return rspamd

    @cached_property
    def bogofilter(self) -> Bogofilter:
        bogofilter = Bogofilter(self.folder("bogofilter"), self.stack)
        bogofilter.train(self.training)
        return bogofilter

    @contextmanager
    def spamassassin(self) -> Iterator[SpamAssassin]:
        kept = self.cache / "spamassassin"
        with self.apart("spamassassin") as (work, stack):
            spamassassin = SpamAssassin(work, stack)
            if kept.exists():
                for path in kept.iterdir():
                    shutil.chown(shutil.copy(path, work), UNPRIVILEGED["user"])
            else:
                spamassassin.train(self.training)
                kept.mkdir()
                for path in work.glob("bayes_*"):
                    shutil.copy(path, kept)
            spamassassin.start()
            yield spamassassin
