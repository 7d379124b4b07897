"""Send 50,000 messages through a private Postfix while things go wrong, and account for each.

Each stage repeats one kind of trouble for as long as its share of the mail takes. One message in a
hundred is GTUBE, the only kind that may be rejected. Exits 1 unless every message was delivered
once or deferred, none was wrongly rejected, and the stages marked harmless left none unscored.
Needs root; runs in a network namespace with only loopback.
"""

import argparse
import os
import random
import re
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.load import mail, smtp
from benchmarks.load.memory_disk import memory_disk, temporary_files_in_memory
from benchmarks.rivals.peer import isolate
from tests.support.daemon import HAM, SPAM, Daemon, spamfilter, wait_for
from tests.support.postfix import Postfix

CLIENTS = 8
SETTINGS = 'socket_mode = "0666"\nreject_score = 500\nstuck_seconds = 5\n'
SERIAL = re.compile(rb"(?m)^X-Serial: (\d+)")
COLUMNS = ("scored", "unscored", "deferred", "GTUBE rejected", "lost", "twice", "wrongly rejected")


@dataclass
class Trouble:
    daemon: Daemon
    disk: Path  # holds the state directory, the log and the spool
    models: list[Path]
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    def command(self, *words: str | Path, input: bytes = b"", fails: bool = False) -> None:
        done = self.daemon.cli(*words, input=input)
        if bool(done.returncode) != fails or "Traceback" in done.stderr:
            raise RuntimeError(f"spamfilter {words} exited {done.returncode}: {done.stderr}")

    def signal_one(self, pids: list[int], number: signal.Signals) -> None:
        with suppress(IndexError, ProcessLookupError):  # it is being replaced already
            os.kill(self.chance.choice(pids), number)

    def reloads(self) -> None:
        self.daemon.reload(f"{SETTINGS}tag_score = {self.chance.uniform(4, 6)}")
        done = self.daemon.metric("reloads_total", result="ok")
        os.kill(self.daemon.pid, signal.SIGHUP)
        wait_for(lambda: self.daemon.metric("reloads_total", result="ok") > done, "the reload")

    def model_swaps(self) -> None:
        for model in self.models:
            self.command("model", "activate", model)
        self.command("model", "rollback")
        self.daemon.reload(f'{SETTINGS}model = "{self.chance.choice(self.models)}"')
        self.daemon.reload(SETTINGS)

    def corrupt_models(self) -> None:
        damaged = bytearray(self.models[0].read_bytes())
        damaged[self.chance.randrange(len(damaged))] ^= 0xFF
        path = self.models[0].with_name("damaged.model")
        path.write_bytes(damaged)
        self.command("model", "activate", path, fails=True)
        self.daemon.config.write_text(f'{SETTINGS}model = "{path}"')
        self.command("reload", fails=True)
        self.daemon.reload(SETTINGS)
        self.command("model", "activate", self.chance.choice(self.models))
        for published in list((self.daemon.state_dir / "live").iterdir()):
            (self.disk / "garbage").write_bytes(self.chance.randbytes(5000))
            (self.disk / "garbage").replace(published)
            time.sleep(1)

    def killed_processes(self) -> None:
        self.signal_one(self.daemon.children, signal.SIGKILL)
        time.sleep(2)

    def stopped_workers(self) -> None:
        replaced = self.daemon.metric("worker_restarts_total")
        self.signal_one(self.daemon.workers, signal.SIGSTOP)
        wait_for(lambda: self.daemon.metric("worker_restarts_total") > replaced, "a replacement")
        time.sleep(5)

    def full_disk(self) -> None:
        with (self.disk / "filler").open("wb", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))
        failures = self.daemon.metric("errors_total", cause="spool")
        self.daemon.send(mail.with_attachment(30_000_000, 1))  # more than others may just free
        if self.daemon.metric("errors_total", cause="spool") == failures:
            raise RuntimeError("the daemon did not notice the full disk")
        # Either may fail, but mail must not notice.
        self.daemon.cli("learn", "ham", input=HAM + b"%f\n" % self.chance.random())
        self.daemon.cli("model", "activate", self.chance.choice(self.models))
        time.sleep(3)
        (self.disk / "filler").unlink()

    def restarts(self) -> None:
        if self.daemon.stop():
            raise RuntimeError(f"the daemon did not stop cleanly:\n{self.daemon.log[-2000:]}")
        self.daemon.start()
        time.sleep(2)


# Each with its share of the mail, and whether it must leave no message unscored.
STAGES: list[tuple[Callable[[Trouble], None], float, bool]] = [
    (Trouble.reloads, 0.15, True),
    (Trouble.model_swaps, 0.2, True),
    (Trouble.corrupt_models, 0.15, True),
    (Trouble.killed_processes, 0.15, False),
    (Trouble.stopped_workers, 0.1, False),
    (Trouble.full_disk, 0.15, True),
    (Trouble.restarts, 0.1, False),
]


def is_gtube(serial: int) -> bool:
    return serial % 100 == 0


def collect(postfix: Postfix) -> dict[int, list[bool]]:
    """Empty the Maildir. For each serial number, whether each of its copies has our verdict."""

    def is_queue_empty() -> bool:
        queues = ("incoming", "active", "deferred", "hold")
        return not any(files for name in queues for *_, files in os.walk(postfix.queue / name))

    wait_for(is_queue_empty, "Postfix to deliver", 900)
    copies: dict[int, list[bool]] = {}
    for path in (postfix.maildir / "new").iterdir():
        head = path.read_bytes().partition(b"\n\n")[0]
        serial = SERIAL.search(head)
        assert serial, head
        copies.setdefault(int(serial[1]), []).append(b"Checker-Version: spamfilterd" in head)
        path.unlink()
    return copies


def fate(serial: int, code: int, copies: list[bool]) -> str:
    if len(copies) > (code == 250):  # the sender would try a deferred message again
        return "twice"
    if code == 250:
        return "lost" if not copies else "scored" if copies[0] else "unscored"
    if code >= 500:
        return "GTUBE rejected" if is_gtube(serial) else "wrongly rejected"
    return "deferred"


def run_stage(
    postfix: Postfix, messages: list[bytes], serials: range, trouble: Callable[[], None]
) -> tuple[int, Counter[str]]:
    """How often the trouble was made, and what became of the messages."""

    def send(serial: int) -> int:
        data = smtp.encode(SPAM) if is_gtube(serial) else messages[serial % len(messages)]
        connection = socket.create_connection(("127.0.0.1", postfix.port), 400)
        return smtp.submit(connection, b"X-Serial: %d\r\n%s" % (serial, data), smtp.REMOTE).code

    with ThreadPoolExecutor(CLIENTS) as pool:
        sending, times = [pool.submit(send, serial) for serial in serials], 0
        try:
            while not sending[-1].done():
                trouble()
                times += 1
        except BaseException:
            pool.shutdown(cancel_futures=True)
            raise
    copies = collect(postfix)
    codes = zip(serials, (future.result() for future in sending), strict=True)
    return times, Counter(fate(serial, code, copies.get(serial, [])) for serial, code in codes)


def trained_models(training: Path, work: Path) -> list[Path]:
    models = [work / "nbsvm.model", work / "nb.model"]
    for path in models:
        sources = ("--ham", training / "ham", "--spam", training / "spam")
        spamfilter("train", *sources, "--algorithm", path.stem, "--output", path).check_returncode()
    return models


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of unpacked corpora")
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--tcp", action="store_true", help="instead of a unix socket")
    args = parser.parse_args()
    isolate()
    training = args.corpora / "spamassassin/train"
    # Postfix itself bounces mail that seems to loop.
    corpus = [re.sub(rb"(?im)^Delivered-To:", b"X-Was-To:", raw) for raw in mail.corpus(training)]
    corpus[1::500] = [mail.with_attachment(3_000_000, 0)] * len(corpus[1::500])  # these spool
    messages, sent, failed = list(map(smtp.encode, corpus)), 0, False
    with ExitStack() as stack:
        work, disk = (stack.enter_context(memory_disk(size)) for size in ("64m", "256m"))
        stack.enter_context(temporary_files_in_memory())
        models = trained_models(training, work)
        # Given only TMPDIR, a new worker would find it full and quietly use /tmp.
        spool_there = f"import tempfile; tempfile.tempdir = {str(disk)!r}"
        daemon = stack.enter_context(Daemon(disk, SETTINGS, prelude=spool_there, tcp=args.tcp))
        milter = f"{{ {daemon.socket}, default_action=accept }}"
        postfix = stack.enter_context(Postfix(milter, "hopcount_limit = 1000"))
        trouble = Trouble(daemon, disk, models)
        print(f"| Trouble | Times | {' | '.join(COLUMNS)} |\n|---|--:|{'--:|' * len(COLUMNS)}")
        for stage, share, harmless in STAGES:
            serials = range(sent, sent := sent + round(share * args.messages))
            times, fates = run_stage(postfix, messages, serials, partial(stage, trouble))
            cells = " | ".join(f"{fates[column]:,}" for column in COLUMNS)
            print(f"| {stage.__name__.replace('_', ' ')} | {times} | {cells} |", flush=True)
            failed |= any(fates[name] for name in ("lost", "twice", "wrongly rejected"))
            failed |= harmless and bool(fates["unscored"] or fates["deferred"])
            wait_for(
                lambda: len(daemon.workers) == 2 and daemon.get("/healthz")[0] == 200, "health"
            )
        trouble.command("learn", "ham", input=HAM)  # the store has come through too
    sys.exit(failed)


if __name__ == "__main__":
    main()
