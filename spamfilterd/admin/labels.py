"""Seeing, giving and undoing labels. Raises SpamfilterError."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor, note_change
from spamfilterd.base.control import NotRunning, Peer
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.lessons import Lessons
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.teaching import Lesson, LessonReply, Verb, teach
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


def newest(store: OpenStore, selection: Selection, limit: int, skip: int = 0) -> list[ListedLabel]:
    """Oldest first, and without the `skip` newest."""
    with store.database.read() as connection:
        shown = ledger.newest(connection, selection, limit, skip)[::-1]
        mail = ledger.contents(connection, [label.fingerprint for label in shown])
        subjects = {stored.fingerprint: read_message(stored.raw).subject for stored in mail}
    return [
        ListedLabel(
            label.id,
            label.taught,
            "spam" if label.spam else "ham",
            _shown_teacher(label.teacher, label.bulk),
            subjects[label.fingerprint],
            label.fingerprint,
        )
        for label in shown
    ]


def given(store: OpenStore, selection: Selection) -> list[Label]:
    with store.database.read() as connection:
        return ledger.events(connection, selection)


def tallies(store: OpenStore, selection: Selection) -> list[Tally]:
    """The busiest teacher first."""
    with store.database.read() as connection:
        rows = sorted(ledger.by_teacher(connection, selection), key=lambda row: row.latest)
    counts: Counter[tuple[str, bool]] = Counter()
    for row in rows:
        counts[_shown_teacher(row.teacher, row.bulk), row.spam] += row.labels
    latest = {_shown_teacher(row.teacher, row.bulk): row.latest for row in rows}
    found = [Tally(name, counts[name, False], counts[name, True], latest[name]) for name in latest]
    return sorted(found, key=lambda tally: -tally.ham - tally.spam)


def undo(
    store: OpenStore, selection: Selection, dry_run: bool = False, wait: bool = True
) -> list[Label]:
    """Erase these labels from the store and from the model, and return them.

    Without `wait`, any rebuilding of the model is left to the daemon.
    """
    if dry_run:
        return given(store, selection)
    if undone := take_back(store.database, selection):
        (store.settle if wait else store.publish)()
    return undone


class DirectTeaching:
    """The learner's work, done by the admin's own process while no daemon runs."""

    def __init__(self, store: OpenStore) -> None:
        publisher = Publisher(store.settings, store.database)
        self._lessons = Lessons(store.settings, store.database, publisher)

    def teach(self, verb: Verb, mail: Sequence[bytes], user: str | None = None) -> LessonReply:
        myself = Peer(os.getpid(), os.geteuid(), os.getegid())
        return self._lessons.take(Lesson(verb, list(map(len, mail)), user), b"".join(mail), myself)


def teach_one(store: OpenStore, actor: Actor, raw: bytes, spam: bool) -> str:
    """Label a message in the actor's name, and say what came of that."""
    verb: Verb = "spam" if spam else "ham"
    try:
        reply = teach(store.settings.state_dir, verb, [raw], actor.user)
    except NotRunning:
        reply = DirectTeaching(store).teach(verb, [raw], actor.user)
    (change,) = reply.outcomes
    kind = "spam" if spam else "wanted"
    if change.refusal:
        raise SpamfilterError(f"the message cannot be learnt: {change.refusal}")
    if change.agrees:
        return f"There is nothing to learn, since it was delivered as {kind}."
    if not change.changed:
        return f"It had been learnt as {kind} already."
    note_change(store, actor, f"taught a message as {kind}")
    return f"Learnt as {kind}: its score went from {change.before:.1f} to {change.after:.1f}."


def _shown_teacher(teacher: str, is_imported: bool) -> str:
    return teacher or ("(train)" if is_imported else "(admin)")
