"""Seeing, giving and undoing labels. Raises SpamfilterError."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.control import Peer
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.lessons import Lessons
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.teaching import Lesson, LessonReply, Verb
from spamfilterd.learning.undoing import take_back
from spamfilterd.mail.message import read_message
from spamfilterd.store import ledger
from spamfilterd.store.ledger import Label, Selection


class ListedLabel(NamedTuple):
    number: int
    time: float
    label: str  # ham or spam
    user: str
    subject: str
    message: str  # its fingerprint


class Tally(NamedTuple):
    """One teacher's labels."""

    user: str
    ham: int
    spam: int
    latest: float


def select(user: str | None = None, since: float | None = None, train: bool = False) -> Selection:
    """The labels that match all that is given. `train`: those that were imported in bulk."""
    if user is not None and not user.strip():  # an unset shell variable must not mean the admin
        raise SpamfilterError("--user is empty")
    return Selection(user and user.strip().lower(), since, train or None)


def newest(store: OpenStore, selection: Selection, limit: int) -> list[ListedLabel]:
    """Oldest first."""
    with store.database.read() as connection:
        shown = ledger.events(connection, selection)[-limit:]
        mail = ledger.contents(connection, [label.fingerprint for label in shown])
        subjects = {stored.fingerprint: read_message(stored.raw).subject for stored in mail}
    return [
        ListedLabel(
            label.id,
            label.taught,
            "spam" if label.spam else "ham",
            _shown_teacher(label),
            subjects[label.fingerprint],
            label.fingerprint,
        )
        for label in shown
    ]


def tallies(store: OpenStore, selection: Selection) -> list[Tally]:
    """The busiest teacher first."""
    with store.database.read() as connection:
        given = ledger.events(connection, selection)
    counts = Counter((_shown_teacher(label), label.spam) for label in given)
    latest = {_shown_teacher(label): label.taught for label in given}
    found = [Tally(name, counts[name, False], counts[name, True], latest[name]) for name in latest]
    return sorted(found, key=lambda tally: -tally.ham - tally.spam)


def undo(store: OpenStore, selection: Selection, dry_run: bool = False) -> list[Label]:
    """Erase these labels from the store and from the model, and return them."""
    if dry_run:
        with store.database.read() as connection:
            return ledger.events(connection, selection)
    if undone := take_back(store.database, selection):
        store.settle()
    return undone


class DirectTeaching:
    """The learner's work, done by the admin's own process while no daemon runs."""

    def __init__(self, store: OpenStore) -> None:
        publisher = Publisher(store.settings, store.database)
        self._lessons = Lessons(store.settings, store.database, publisher)

    def teach(self, verb: Verb, mail: Sequence[bytes], user: str | None = None) -> LessonReply:
        myself = Peer(os.getpid(), os.geteuid(), os.getegid())
        return self._lessons.take(Lesson(verb, list(map(len, mail)), user), b"".join(mail), myself)


def _shown_teacher(label: Label) -> str:
    return label.teacher or ("(train)" if label.bulk else "(admin)")
