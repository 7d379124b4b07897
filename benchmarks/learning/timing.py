"""What learning costs: `learn` as a whole process, the learner's memory, and time in scoring.

With --postgresql, three daemons share a private server, and the delay between hosts is timed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.accuracy.common import markdown, read_corpus
from benchmarks.load.usage import cpu_seconds, pss_mib
from spamfilterd.engine.content import assess_content
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.corrections import MAX_LABELS
from spamfilterd.learning.teaching import MAX_BATCH, teach
from spamfilterd.mail.message import read_message
from spamfilterd.server.learner import TICK_SECONDS
from spamfilterd.settings.load import Settings
from spamfilterd.store.ledger import batches
from tests.support.daemon import Daemon, wait_for
from tests.support.learning import learner_pid
from tests.support.postgres import Postgres

RUNS = 20
NO_REFITS = "[learning]\nretrain_labels = 1000000\n"


def learn(daemon: Daemon, raw: bytes, *options: str) -> float:
    program = Path(sys.executable).with_name("spamfilter")
    command = [program, "learn", "spam", "--config", daemon.config, "--state-dir", daemon.state_dir]
    began = time.perf_counter()
    subprocess.run([*command, *options], input=raw, check=True, capture_output=True)
    return time.perf_counter() - began


def until_scored(daemons: Sequence[Daemon], raw: bytes, teacher: Daemon) -> float:
    """From the start of a label until several connections to each daemon show it."""
    began = time.perf_counter()
    after = teach(teacher.state_dir, "spam", [raw]).outcomes[0].after
    wait_for(lambda: all(abs(one.score(raw) - after) < 0.11 for one in daemons for _ in range(4)))
    return time.perf_counter() - began


def added_to_scoring(daemon: Daemon, mail: Sequence[bytes]) -> str:
    engine, messages = Engine(Settings(state_dir=daemon.state_dir)), [*map(read_message, mail)]

    def microseconds(score: Callable[..., object]) -> float:
        began = time.process_time()
        for message in messages:
            score(message)
        return (time.process_time() - began) / len(messages) * 1e6

    def uncorrected(message):
        signs = engine.site.signs(message, engine.site.stored_facts(message))
        return assess_content(engine.model.model, None, message, signs)

    pairs = [(microseconds(engine.assess_stored), microseconds(uncorrected)) for _ in range(9)]
    return f"{median(both - base for both, base in pairs):.0f} us"


def spread(seconds: Sequence[float]) -> str:
    return f"{median(seconds) * 1000:.0f} ms (at most {max(seconds) * 1000:.0f})"


def measure(daemons: Sequence[Daemon], new: list[bytes], others: list[bytes]) -> dict[str, str]:
    daemon, fresh = daemons[0], iter(new)
    figures = {"Added to scoring a message": added_to_scoring(daemon, others)}
    cpu = cpu_seconds(daemon.workers)
    for raw in others:
        daemon.send(raw)
    cpu = cpu_seconds(daemon.workers) - cpu
    figures["Workers' CPU for a message, by milter"] = f"{cpu / len(others) * 1000:.2f} ms"
    time.sleep(2 * TICK_SECONDS)  # the learner gives memory back on its next round
    figures["Memory of all processes (PSS)"] = f"{pss_mib([daemon.pid]):.0f} MiB"
    figures["... the learner's part"] = f"{pss_mib([learner_pid(daemon)]):.0f} MiB"
    cpu = cpu_seconds([learner_pid(daemon)])
    figures["`learn`, whole process"] = spread([learn(daemon, next(fresh)) for _ in range(RUNS)])
    cpu = cpu_seconds([learner_pid(daemon)]) - cpu
    figures["... the learner's CPU for it"] = f"{cpu / RUNS * 1000:.0f} ms"
    with ThreadPoolExecutor(RUNS) as pool:
        at_once = list(pool.map(learn, [daemon] * RUNS, fresh))
    figures[f"{RUNS} at once, all succeeding"] = spread(at_once)
    delays = [until_scored(daemons, next(fresh), daemon) for _ in range(RUNS)]
    figures["Until every worker uses a label"] = spread(delays)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learning.timing", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--postgresql", action="store_true")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as installed
    mail = read_corpus(arguments.corpora / "spamassassin/train")
    ham, spam = ([item.raw for item in mail if item.spam == kind] for kind in (False, True))
    with ExitStack() as stack:
        folder, config = Path(stack.enter_context(tempfile.TemporaryDirectory())), NO_REFITS
        if arguments.postgresql:
            server = stack.enter_context(Postgres(fsync=True))
            store = f'store = "{server.new_database()}"\n'
            config = f'{store}store_password_file = "{server.password_file}"\n{NO_REFITS}'
        names = "abc" if arguments.postgresql else "a"
        daemons = [stack.enter_context(Daemon(folder / name, config)) for name in names]
        others = ham[-300:] + spam[-100:]
        empty = measure(daemons, spam[:100], others)
        for some_ham, some_spam in zip(
            *(batches(kind[100 : 100 + MAX_LABELS // 2], MAX_BATCH) for kind in (ham, spam)),
            strict=True,
        ):
            teach(daemons[0].state_dir, "ham", some_ham)
            teach(daemons[0].state_dir, "spam", some_spam)
        full = measure(daemons, spam[500:600], others)
    rows = [[name, empty[name], full[name]] for name in empty]
    print(markdown(["", "No corrections yet", f"{MAX_LABELS} corrections (the most)"], rows))


if __name__ == "__main__":
    main()
