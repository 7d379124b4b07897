"""Rows that teach a running filter with its own command: `spamfilter learn` and `rspamc`."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.learning.timing import NO_REFITS
from benchmarks.load import mail
from benchmarks.speed.command_rows import timed
from benchmarks.speed.rig import SPAMFILTER, Rig, RspamdTrainee
from benchmarks.speed.table import Ratio, Rows, in_turn
from tests.support.daemon import Daemon

SINGLES, FOLDER = 5, 500  # messages in a round


def learn(rig: Rig) -> Rows:
    def folder_of(name: str, messages: list[bytes]) -> Path:
        """Each filter is given each message once, or it would have nothing to learn."""
        folder = work / name
        folder.mkdir(exist_ok=True)
        for number, raw in enumerate(messages):
            (folder / str(number)).write_bytes(raw)
        return folder

    def ours(path: Path) -> float:
        place = ("--config", daemon.config, "--state-dir", daemon.state_dir)
        count = len(list(path.iterdir())) if path.is_dir() else 1
        return timed(SPAMFILTER, "learn", "spam", *place, path, lines=count)

    def rspamc(*words: str | Path) -> float:
        began = time.perf_counter()
        rspamd.run("rspamc", "-h", f"127.0.0.1:{rspamd.PORT}", *words, ok=(0, 1))
        return time.perf_counter() - began

    def theirs(path: Path) -> float:
        return rspamc("--header", "Learn-Type=bulk", "learn_spam", path) - entering

    def each_alone(name: str, batch: Callable[[int], list[bytes]]) -> Ratio:
        folders = [folder_of(f"{name} {number}", batch(number)) for number in range(rig.rounds)]
        pairs = in_turn(
            rig.rounds,
            lambda number: 1000 * median(map(ours, sorted(folders[number].iterdir()))),
            lambda number: 1000 * median(map(theirs, sorted(folders[number].iterdir()))),
        )
        return Ratio(f"`learn` of {name}, whole process", "`rspamc`", "ms", list(pairs))

    with rig.apart("learning") as (work, stack), Daemon(rig.work / "learner", NO_REFITS) as daemon:
        rspamd = RspamdTrainee(work, stack)
        entering = median(rspamd.seconds_to_enter() for _ in range(9))
        yield each_alone("one message", lambda number: rig.batch(rig.modern, SINGLES, number))
        yield each_alone("a 10 MB message", lambda seed: [mail.with_attachment(10_000_000, seed)])
        folders = [
            folder_of(f"folder {number}", rig.batch(rig.plain, FOLDER, number))
            for number in range(min(rig.rounds, 3))
        ]
        pairs = in_turn(len(folders), lambda n: ours(folders[n]), lambda n: theirs(folders[n]))
        work_name = f"`learn` of a folder of {rig.scaled(FOLDER)}, wall time"
        yield Ratio(work_name, "`rspamc`", "s", list(pairs))
