"""Hold and release mail through a private Postfix while processes are killed and the disk fills.

Exits 1 if a message that was acknowledged is neither stored nor delivered, or if a copy is released
twice. Needs root; runs in a network namespace with only loopback.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from benchmarks.load.memory_disk import memory_disk, temporary_files_in_memory
from benchmarks.rivals.peer import isolate
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.quarantine import copies
from tests.support.daemon import SPAM, Daemon, wait_for
from tests.support.postfix import Postfix
from tests.support.quarantine import ADMIN, store_of

SETTINGS = 'socket_mode = "0666"\nquarantine_score = 500\n'
SERIAL = re.compile(rb"(?m)^X-Serial: (\d+)")
RELEASED_ID = re.compile(rb"(?m)^X-Spam-Released: (\w+)")
VICTIMS = ("a worker", "the learner", "the whole daemon", "the releasing command")
SENDERS = 2
PAUSE_SECONDS = 0.04  # between one sender's messages

chance = random.Random(0)


class Traffic:
    def __init__(self, mta: Postfix) -> None:
        self.acknowledged: set[int] = set()
        self._mta, self._serials, self._stopping = mta, count(), threading.Event()
        self._threads = [threading.Thread(target=self._send, daemon=True) for _ in range(SENDERS)]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _send(self) -> None:
        while not self._stopping.wait(PAUSE_SECONDS):
            serial = next(self._serials)
            raw = b"X-Serial: %d\n" % serial + SPAM + b"padding\n" * chance.randrange(2000)
            with suppress(OSError, AssertionError):  # the client would try again
                if self._mta.send(raw).code == 250:
                    self.acknowledged.add(serial)


def start_releasing(daemon: Daemon, ids: list[str]) -> subprocess.Popen[bytes]:
    program = Path(sys.executable).with_name("spamfilter")
    place = ["--config", daemon.config, "--state-dir", daemon.state_dir]
    command = [program, *place, "quarantine", "release", *ids]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def waiting_ids(store: OpenStore, most: int | None = None) -> list[str]:
    """Unconfirmed copies too, which the command must refuse."""
    return [copy.id for copy in copies.listed(store, ADMIN, ("held", "unconfirmed"), limit=most)]


def kill_one(daemon: Daemon, store: OpenStore, victim: str) -> None:
    """While two commands race to release the same copies."""
    ids = wait_for(lambda: waiting_ids(store, 40), "held mail")
    commands = [start_releasing(daemon, ids) for _ in range(2)]
    assert commands[0].stdout
    commands[0].stdout.readline()  # it has opened the store
    time.sleep(chance.uniform(0.01, 0.2))
    if victim == "the releasing command":
        for command in commands:
            command.kill()
    elif victim == "the whole daemon":
        os.killpg(daemon.pid, signal.SIGKILL)
        daemon.process.wait()
        time.sleep(0.1)  # for its children's locks to go
        daemon.start()
    else:
        workers = daemon.workers
        others = [pid for pid in daemon.children if pid not in workers]
        os.kill(chance.choice(workers if victim == "a worker" else others), signal.SIGKILL)
    for command in commands:
        command.communicate()
    wait_for(lambda: daemon.workers and daemon.metric("learner_up"), "the daemon", pause=0.2)


def fill_the_disk(daemon: Daemon, store: OpenStore, disk: Path) -> None:
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))
    before = daemon.metric("errors_total", cause="quarantine")
    wait_for(
        lambda: daemon.metric("errors_total", cause="quarantine") > before + 50,
        "the store to run out of room",
        pause=0.3,
    )
    start_releasing(daemon, waiting_ids(store, 40)).communicate()
    (disk / "filler").unlink()
    time.sleep(1)


def account(mta: Postfix, store: OpenStore, acknowledged: set[int]) -> bool:
    wait_for(lambda: not mta.run("postqueue", "-j"), "Postfix's queue to empty", pause=0.3)
    inbox, stored = mta.messages(), copies.listed(store, ADMIN)
    releases = Counter(found[1].decode() for raw in inbox if (found := RELEASED_ID.search(raw)))
    direct = [raw for raw in inbox if not RELEASED_ID.search(raw)]
    kept = [copies.content(store, copy) for copy in stored if copy.state != "released"]
    safe = {int(serial) for raw in (*inbox, *kept) for serial in SERIAL.findall(raw)}
    released = {SERIAL.findall(raw)[0] for raw in inbox if RELEASED_ID.search(raw)}
    unconfirmed = [copy.id for copy in stored if copy.state == "unconfirmed"]
    figures = {
        "acknowledged": len(acknowledged),
        "held, then released": len(releases),
        "not stored, so delivered tagged": sum(b"X-Spam-Flag: YES" in raw for raw in direct),
        "delivered unscored while we were down": sum(b"X-Spam-Flag" not in raw for raw in direct),
        "delivered in one of those ways, and held too": sum(
            SERIAL.findall(raw)[0] in released for raw in direct
        ),
        "unconfirmed": len(unconfirmed),
        "unconfirmed, and did arrive": sum(name in releases for name in unconfirmed),
        "lost": len(acknowledged - safe),
        "released twice": sum(times > 1 for times in releases.values()),
    }
    for name, figure in figures.items():
        print(f"{figure:8,}  {name}")
    return bool(releases) and not figures["lost"] and not figures["released twice"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=52)
    kills = parser.parse_args().kills
    isolate()
    with (
        temporary_files_in_memory(),
        memory_disk("256m") as disk,
        Daemon(disk, SETTINGS) as daemon,
        Postfix(daemon.socket, "milter_default_action = accept") as mta,
        store_of(daemon) as store,
    ):
        traffic = Traffic(mta)
        for number in range(kills):
            kill_one(daemon, store, VICTIMS[number % len(VICTIMS)])
        fill_the_disk(daemon, store, disk)
        traffic.stop()
        start_releasing(daemon, waiting_ids(store)).communicate()
        print(f"{kills} kills, in turn of {', '.join(VICTIMS)}; then a full disk")
        is_sound = account(mta, store, traffic.acknowledged)
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
