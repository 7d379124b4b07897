"""Kill the learner, its trainer and the whole daemon during learning, then fill the disk.

Labels and mail flow all the while, and models are refitted and swapped. Exits 1 unless every
acknowledged label is in the store, the published model loaded after every blow, and every message
sent to a running daemon was scored. Needs root, for a small file system of its own.
"""

import argparse
import contextlib
import itertools
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.load.memory_disk import memory_disk
from benchmarks.load.usage import family
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.teaching import teach
from spamfilterd.mail.identity import fingerprint
from spamfilterd.model.published import LiveFiles, map_model
from spamfilterd.store import ledger, models
from tests.support.daemon import Daemon, wait_for
from tests.support.learning import UNSEEN, Site, invented, learner_pid

FAULTS = ("labels lost", "models that did not load", "messages unscored")


class Trial:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon, self.counts = daemon, Counter(dict.fromkeys(FAULTS, 0))
        self.acknowledged: list[bytes] = []
        self.stop, self.running = threading.Event(), threading.Lock()
        self.numbers = itertools.count()
        self.last_refusal = ""

    def give_labels(self, kind: str) -> None:
        while not self.stop.is_set():
            raw = invented(kind, next(self.numbers))
            try:
                teach(self.daemon.state_dir, kind, [raw])
                self.acknowledged.append(raw)
            except SpamfilterError as error:
                self.counts["labels refused with an error"] += 1
                self.last_refusal = str(error)
                self.stop.wait(0.05)

    def send_mail(self) -> None:
        while not self.stop.wait(0.02):
            with self.running:
                scored = "X-Spam-Status" in self.daemon.send(UNSEEN[0]).headers
            self.counts["messages scored" if scored else "messages unscored"] += 1

    def await_labels(self, count: int) -> None:
        wanted = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= wanted, "learning to go on", 180)

    def check_model(self) -> None:
        files = LiveFiles(self.daemon.state_dir)
        for _ in range(2):  # a live learner may swap the files between the two reads
            with contextlib.suppress(SpamfilterError, OSError):
                published = files.read()
                if map_model(files.base_path(published)) and not published.tag_only:
                    return
        self.counts["models that did not load"] += 1

    def kill(self, number: int, chance: random.Random) -> None:
        self.await_labels(chance.randint(1, 10))
        if number % 5 == 2:  # the next publication has to write a base model too
            self.daemon.cli("model", "retrain")
        time.sleep(chance.uniform(0, 0.03))
        learner = learner_pid(self.daemon)
        trainers = family([learner])[1:]
        if number % 3 == 0:
            with self.running:
                os.killpg(self.daemon.pid, signal.SIGKILL)
                self.daemon.stop()
                self.check_model()
                self.daemon.start()
            self.counts["kills of the whole daemon"] += 1
            return
        with contextlib.suppress(ProcessLookupError):
            os.kill(trainers[0] if trainers and number % 2 else learner, signal.SIGKILL)
            self.counts[
                "kills of the " + ("trainer" if trainers and number % 2 else "learner")
            ] += 1
        self.check_model()

    def fill_disk(self, disk: Path) -> None:
        with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            self.last_refusal = ""
            while "full" not in self.last_refusal:
                with contextlib.suppress(OSError):
                    filler.write(bytes(1 << 20))
        for _ in range(2):
            with self.running:
                os.killpg(self.daemon.pid, signal.SIGKILL)
                self.daemon.stop()
                self.check_model()
                self.daemon.start()
            scored = self.counts["messages scored"]
            wait_for(lambda scored=scored: self.counts["messages scored"] > scored + 50, "mail")
        print(f"On the full disk, learn said: {self.last_refusal}")
        (disk / "filler").unlink()
        self.await_labels(10)
        self.check_model()

    def audit(self) -> None:
        site = Site(self.daemon.state_dir)
        kept = {label.fingerprint for label in site.read(ledger.events)}
        taught = {fingerprint(raw) for raw in self.acknowledged}
        self.counts["labels acknowledged"] = len(taught)
        self.counts["labels lost"] = len(taught - kept)
        self.counts["models stored"] = site.state.last_model
        self.counts["models that did not load"] += not site.read(models.load, site.state.active)
        if site.database.backend.damaged():
            sys.exit("the store is damaged")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learning.crash", description=__doc__)
    parser.add_argument("--kills", type=int, default=60)
    kills, chance = parser.parse_args().kills, random.Random(0)
    with memory_disk("160m") as disk, tempfile.TemporaryDirectory() as folder:
        Path(folder, "state").symlink_to(disk)
        with Daemon(folder, "[learning]\nretrain_labels = 40\n") as daemon:
            trial = Trial(daemon)
            with ThreadPoolExecutor() as pool:
                load = [pool.submit(trial.give_labels, kind) for kind in ("ham", "spam")]
                load.append(pool.submit(trial.send_mail))
                try:
                    for number in range(kills):
                        trial.kill(number, chance)
                    trial.fill_disk(disk)
                finally:
                    trial.stop.set()
                for task in load:
                    task.result()
        trial.audit()
    for name, count in sorted(trial.counts.items()):
        print(f"{count:8,} {name}")
    sys.exit(any(trial.counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
