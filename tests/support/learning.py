"""Invented mail in made-up words, which no starter model knows, and a store to teach it to."""

import contextlib
import os
import random
import subprocess
from pathlib import Path

import msgspec

from spamfilterd.admin import labels
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.bulk import train_into_store
from spamfilterd.base import control
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.lessons import Lessons
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.teaching import MAX_BATCH, Lesson
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.selection import Labelled
from spamfilterd.server import learner_job
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger
from spamfilterd.store.database import Database, read_state
from tests.support.reachable import LAUNCHER
from tests.support.require import require

ADMIN = control.Peer(os.getpid(), os.geteuid(), os.getegid())


def _words(seed, count):
    chance = random.Random(seed)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    return ["".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(count)]


_COMMON = _words("common", 300)
_OWN = {kind: _words(kind, 300) for kind in ("ham", "spam")}


def invented(kind, number, variant=0):
    """Half of its words are typical of `kind`. A variant differs in a tenth, and in its id."""
    chance = random.Random(f"{kind} {number}")
    words = chance.choices(_COMMON + _OWN[kind], k=90)
    if variant:
        words[variant % 10 :: 10] = _words(variant, 9)
    sentences = [" ".join(words[at : at + 7]).capitalize() + "." for at in range(4, 90, 7)]
    name = f"{chance.getrandbits(40):x}.{variant}"
    return (
        f"From: {words[-1]}@example.org\nTo: user@example.test\nSubject: {' '.join(words[:4])}\n"
        f"Message-ID: <{name}@example.org>\n\n{' '.join(sentences)}\n"
    ).encode()


def several(kind, count, first=0):
    return [invented(kind, number) for number in range(first, first + count)]


UNSEEN = several("ham", 20, 9000) + several("spam", 20, 9000)


def status(daemon):
    return control.ask_learner(daemon.state_dir, {"do": "status"})


def learner_pid(daemon):
    for pid in daemon.children:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "spamfilterd-l\n":
                return pid
    return None


def require_other_accounts():
    works = os.geteuid() == 0 and not subprocess.run([*LAUNCHER, "true"]).returncode
    require(works, "root and mount namespaces, to run commands as another account")


class Site:
    """One host's store and published model, driven in this process."""

    def __init__(self, state_dir, store=None, password_file=None, settings=(), **learning):
        self.settings = Settings(
            state_dir=state_dir,
            store=store,
            store_password_file=password_file,
            learning=LearningSettings(**learning),
            **dict(settings),
        )
        self.database = Database.open(self.settings)
        self.publisher = Publisher(self.settings, self.database)
        self.lessons = Lessons(self.settings, self.database, self.publisher)
        self.store = OpenStore(self.settings, self.database, print)

    def teach(self, verb, mail, user=None, peer=ADMIN, restricted=False):
        outcomes = []
        for batch in ledger.batches(mail, MAX_BATCH):
            lesson = Lesson(verb, [len(raw) for raw in batch], user, restricted)
            outcomes += self.lessons.take(lesson, b"".join(batch), peer).outcomes
        return outcomes

    def train(self, ham, spam, **choices):
        mail = [(raw, False) for raw in ham] + [(raw, True) for raw in spam]
        return train_into_store(self.settings, [Labelled("", *one) for one in mail], choices, print)

    def background_job(self):
        learner_job.work(self.settings, self.publisher.sync().needs_build)
        self.publisher.sync()

    def undo(self, user):
        labels.undo(self.store, labels.select(user))

    def scored(self, mail=UNSEEN, *recipients):
        engine = Engine(self.settings)  # as a process that starts now would
        envelope = Envelope(recipients=list(recipients))
        return [
            engine.assess(message, envelope, engine.site.stored_facts(message))
            for message in map(read_message, mail)
        ]

    def scores(self, mail=UNSEEN, *recipients):
        return [scored.score for scored in self.scored(mail, *recipients)]

    def read(self, query, *args, **keywords):
        with self.database.read() as connection:
            return query(connection, *args, **keywords)

    @property
    def state(self):
        return self.read(read_state)

    @property
    def counts(self):
        return self.read(ledger.counts)

    def changed(self, **settings):
        return msgspec.structs.replace(self.settings, **settings)
