"""Rows that time whole commands: scanning files and training."""

import os
import subprocess
import time
from pathlib import Path

from benchmarks.load import mail
from benchmarks.load.usage import pss_mib
from benchmarks.rivals.peer import LABELS, read
from benchmarks.speed.rig import SPAMFILTER, Rig, RspamdTrainee
from benchmarks.speed.table import Bound, Ratio, Rows, in_turn
from tests.support.labelled_mail import write_maildir, write_mbox


def timed(*argv: str | Path, lines: int, stdin: Path = Path(os.devnull)) -> float:
    """Wall seconds of a command that must print one line for each message."""
    with stdin.open("rb") as source:
        began = time.perf_counter()
        done = subprocess.run(argv, stdin=source, capture_output=True)
        seconds = time.perf_counter() - began
    if (printed := done.stdout.count(b"\n")) != lines:
        raise RuntimeError(
            f"{argv[0]} printed {printed} lines, not {lines}: {done.stderr[-500:]!r}"
        )
    return seconds


def scan(rig: Rig) -> Rows:
    once = [*rig.modern, *rig.plain, *rig.nvdimm]
    messages = once[: rig.scaled(len(once))]
    maildir = write_maildir(rig.work / "Maildir", messages)
    mbox = write_mbox(rig.work / "mbox", messages)
    ours = (SPAMFILTER, "scan", "--json", "--model", rig.model)
    theirs = ("bogofilter", "-C", "-d", rig.bogofilter.work, "-T")
    count = len(messages)

    def row(name: str, path: Path, *bulk: str | Path) -> Ratio:
        pairs = in_turn(
            min(rig.rounds, 3),
            lambda _: timed(*ours, path, lines=count),
            lambda _: timed(*theirs, *bulk, lines=count),
        )
        work = f"`scan` of {name} of {count:,} messages, wall time"
        return Ratio(work, "bogofilter", "s", list(pairs), at_most=1)

    yield row("a Maildir", maildir, "-B", maildir)
    yield row("an mbox", mbox, "-M", "-I", mbox)


def scan_one(rig: Rig) -> Rows:
    def milliseconds(raw: bytes) -> float:
        path = rig.work / "one.eml"
        path.write_bytes(raw)
        return 1000 * timed(SPAMFILTER, "scan", "--json", "--model", rig.model, path, lines=1)

    usual = list(map(milliseconds, rig.modern[: 3 * rig.rounds]))
    yield Bound("`scan` of one message, whole process", "ms", usual, under=250)
    large = [milliseconds(mail.with_attachment(10_000_000, seed)) for seed in range(rig.rounds)]
    yield Bound("`scan` of a 10 MB message, whole process", "ms", large, under=1000)


def run_training(rig: Rig, ham: Path, spam: Path) -> tuple[float, float]:
    """Wall seconds, and the peak MiB of all its processes, sampled twice a second."""
    argv = (SPAMFILTER, "train", "--ham", ham, "--spam", spam, "--output", rig.work / "timed.model")
    with (rig.work / "train.log").open("w+") as log:
        began, peak, sampled = time.perf_counter(), 0.0, 0.0
        process = subprocess.Popen(argv, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if time.perf_counter() > sampled + 0.5:
                peak, sampled = max(peak, pss_mib([process.pid])), time.perf_counter()
            time.sleep(0.02)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"training failed: {log.read()[-2000:]}")
    return time.perf_counter() - began, peak


def train(rig: Rig) -> Rows:
    """Rspamd takes over a minute, so it runs once, between two runs of ours."""
    folder = rig.corpora / "enron/train"
    if rig.scale < 1:
        for label in LABELS:
            (rig.work / "enron" / label).mkdir(parents=True)
            paths = sorted((folder / label).iterdir())
            for path in paths[: rig.scaled(len(paths))]:
                (rig.work / "enron" / label / path.name).write_bytes(read(path))
        folder = rig.work / "enron"
    ours = [run_training(rig, folder / "ham", folder / "spam")[0]]
    with rig.apart("trainee") as (work, stack):
        rspamd = RspamdTrainee(work, stack)
        began = time.perf_counter()
        rspamd.train(folder)
        theirs = time.perf_counter() - began
    if rig.rounds > 1:
        ours.append(run_training(rig, folder / "ham", folder / "spam")[0])
    pairs = [(seconds, theirs) for seconds in ours]
    yield Ratio("`train` on `enron`, wall time", "rspamd", "s", pairs, at_most=1 / 5)


def train_small(rig: Rig) -> Rows:
    ham, spam = (
        write_mbox(rig.work / label, list(map(read, (rig.training / label).iterdir()))[:100])
        for label in LABELS
    )
    seconds = [run_training(rig, ham, spam)[0] for _ in range(rig.rounds)]
    yield Bound("`train` on 200 messages, wall time", "s", seconds, under=5)


def train_at_scale(rig: Rig) -> Rows:
    """One round: the larger run alone takes minutes."""
    sources = {
        label: [
            read(path)
            for name in ("spamassassin", "enron", "nvdimm")
            for path in sorted((rig.corpora / name / "train" / label).iterdir())
        ]
        for label in LABELS
    }

    def measure(count: int) -> tuple[float, float]:
        shares = {"ham": count * 7 // 10, "spam": count * 3 // 10}
        ham, spam = (
            write_mbox(rig.work / label, mail.variants(sources[label], shares[label], seed))
            for seed, label in enumerate(LABELS)
        )
        return run_training(rig, ham, spam)

    count = rig.scaled(20_000)
    (small, _), (large, peak) = measure(count), measure(10 * count)
    work = f"`train` on {10 * count:,} messages"
    yield Ratio(f"{work}, wall time", f"itself on {count:,}", "s", [(large, small)], at_most=12)
    yield Bound(f"{work}, peak memory", "MiB", [peak], under=2048)
