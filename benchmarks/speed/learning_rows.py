"""Rows that teach a running filter: `spamfilter learn` and `spamc -L`, beside `rspamc`."""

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

Teach = Callable[[Path], float]  # returns the seconds that it took


def learn(rig: Rig) -> Rows:
    def by_learn(path: Path) -> float:
        place = ("--config", daemon.config, "--state-dir", daemon.state_dir)
        count = len(list(path.iterdir())) if path.is_dir() else 1
        return timed(SPAMFILTER, "learn", "spam", *place, path, lines=count)

    def by_spamc(path: Path) -> float:
        socket = daemon.spamd.removeprefix("unix:")
        return timed("spamc", "-x", "-U", socket, "-u", "ann", "-L", "spam", lines=1, stdin=path)

    def by_rspamc(path: Path) -> float:
        options = ("-h", f"127.0.0.1:{rspamd.PORT}", "--header", "Learn-Type=bulk")
        began = time.perf_counter()
        rspamd.run("rspamc", *options, "learn_spam", path, ok=(0, 1))  # it refuses short texts
        return time.perf_counter() - began - entering

    def row(name: str, ours: Teach, batch: Callable[[int], list[bytes]], at_once: bool) -> Ratio:
        """Each filter is given each message once, or it would have nothing to learn."""
        folders = [work / name / str(number) for number in range(min(rig.rounds, 3))]
        for number, folder in enumerate(folders):
            folder.mkdir(parents=True)
            for place, raw in enumerate(batch(number)):
                (folder / str(place)).write_bytes(raw)

        def milliseconds(teach: Teach, folder: Path) -> float:
            return 1000 * median(map(teach, [folder] if at_once else sorted(folder.iterdir())))

        pairs = in_turn(
            len(folders),
            lambda number: milliseconds(ours, folders[number]),
            lambda number: milliseconds(by_rspamc, folders[number]),
        )
        return Ratio(f"{name}, whole process", "`rspamc`", "ms", list(pairs))

    with (
        rig.apart("learning") as (work, stack),
        Daemon(rig.work / "learner", NO_REFITS, spamd="unix") as daemon,
    ):
        rspamd = RspamdTrainee(work, stack)
        entering = median(rspamd.seconds_to_enter() for _ in range(9))
        first, last = rig.modern, rig.modern[::-1]
        yield row("`learn` of one message", by_learn, lambda n: rig.batch(first, SINGLES, n), False)
        yield row(
            "`spamc -L` of one message", by_spamc, lambda n: rig.batch(last, SINGLES, n), False
        )
        yield row(
            "`learn` of a 10 MB message",
            by_learn,
            lambda seed: [mail.with_attachment(10_000_000, seed)],
            at_once=False,
        )
        yield row(
            f"`learn` of a folder of {rig.scaled(FOLDER)}",
            by_learn,
            lambda number: rig.batch(rig.plain, FOLDER, number),
            at_once=True,
        )
