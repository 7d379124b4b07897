"""What personal labels and correspondents cost a large site, against a daemon that has none.

There are 10,000 users, of whom 100 have taught 500 messages each, and a million correspondents.
Mail from `spamassassin` goes to both daemons in turn, each message with a proven sender.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.accuracy.common import markdown, read_corpus
from benchmarks.learning.timing import NO_REFITS, learn, spread
from benchmarks.load import stores
from benchmarks.load.usage import cpu_seconds, pss_mib
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled
from tests.support.daemon import Daemon
from tests.support.learning import Site, learner_pid

USERS = stores.user_names(10_000)
TEACHERS, LABELS_EACH, CORRESPONDENTS_EACH = USERS[:100], 500, 100
ROUNDS, ROUND_MESSAGES, LEARN_RUNS = 11, 200, 10
CONFIG = f'trusted_verifiers = ["mx.test"]\n{NO_REFITS}'


def proven(raw: bytes) -> bytes:
    domain = read_message(raw).author.domain
    return f"Authentication-Results: mx.test; dmarc=pass header.from={domain}\n".encode() + raw


def fill(state_dir: Path, mail: Sequence[Labelled]) -> None:
    site = Site(state_dir, settings={"trusted_verifiers": ("mx.test",)})
    proven_mail = [one._replace(raw=proven(one.raw)) for one in mail]
    stores.add_labels(site.store, proven_mail, TEACHERS, LABELS_EACH)
    stores.add_correspondents(site.store, USERS, CORRESPONDENTS_EACH)
    site.store.publish()
    site.database.disconnect()


def cpu_ratio(daemons: Sequence[Daemon], mail: Sequence[bytes], users: Sequence[str]) -> str:
    chance, rounds = random.Random(0), []
    for _ in range(ROUNDS):
        sent = [(raw, chance.choice(users)) for raw in chance.sample(mail, ROUND_MESSAGES)]
        before = [cpu_seconds([daemon.pid]) for daemon in daemons]
        for raw, user in sent:
            for daemon in daemons:
                daemon.send(raw, recipients=[user])
        rounds.append(
            [cpu_seconds([one.pid]) - old for one, old in zip(daemons, before, strict=True)]
        )
    empty, full = (median(column) / ROUND_MESSAGES * 1000 for column in zip(*rounds, strict=True))
    return f"{full:.2f} ms against {empty:.2f}: {median(b / a for a, b in rounds) - 1:+.0%}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learning.scale", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--keep", type=Path, help="keep the store here, and use it again")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as installed
    mail = [proven(one.raw) for one in read_corpus(arguments.corpora / "spamassassin/test")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if not (folder / "full/state").exists():
            print("Filling the store", file=sys.stderr)
            fill(folder / "full/state", read_corpus(arguments.corpora / "spamassassin/train"))
        with (
            Daemon(folder / "empty", CONFIG, workers=1) as empty,
            Daemon(folder / "full", CONFIG, workers=1) as full,
        ):
            fresh = iter(random.sample(mail, 2 * LEARN_RUNS + 1))
            learn(full, next(fresh))  # waits for the learner's first round
            rows = [
                ["CPU for a message to any user", cpu_ratio([empty, full], mail, USERS)],
                ["... to one with 500 labels", cpu_ratio([empty, full], mail, TEACHERS)],
            ]
            for name, options in (("`learn --user`", ["--user", TEACHERS[0]]), ("`learn`", [])):
                cpu = cpu_seconds([learner_pid(full)])
                times = [learn(full, next(fresh), *options) for _ in range(LEARN_RUNS)]
                cpu = (cpu_seconds([learner_pid(full)]) - cpu) / LEARN_RUNS
                rows.append([name, f"{spread(times)}; the learner's CPU is {cpu * 1000:.0f} ms"])
            memory = (f"{pss_mib([daemon.pid]):.0f}" for daemon in (full, empty))
            rows.append(["Memory of all processes (PSS)", " MiB against ".join(memory)])
    print(markdown(["", "Measured"], rows))


if __name__ == "__main__":
    main()
