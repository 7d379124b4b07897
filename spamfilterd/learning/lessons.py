"""Carrying out `learn`: who may teach, in whose name, and what a lesson changes.

A reply is sent only after the labels are durable. If they then cannot be published, as on a full
disk, the reply says so and the learner keeps trying. Raises SpamfilterError.
"""

import grp
import logging
import os
import pwd
import threading
from collections import Counter
from itertools import accumulate, pairwise

from spamfilterd.base.control import Peer
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.engine.content import assess_content
from spamfilterd.learning.influence import ADMIN
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.teaching import MAX_BATCH, MAX_USER_LENGTH, Lesson, Outcome, Reply
from spamfilterd.mail.limits import MAX_MESSAGE_BYTES
from spamfilterd.mail.message import Message, read_message
from spamfilterd.mail.stripping import fingerprint
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.model.live import LiveModel
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, models
from spamfilterd.store.backend import StoreError
from spamfilterd.store.database import Database
from spamfilterd.store.schema import labels

ANONYMOUS = "anonymous"

log = logging.getLogger(__name__)


def teacher_name(lesson: Lesson, peer: Peer, settings: LearningSettings) -> str:
    """In whose name the lesson is recorded. Only an admin can teach without one."""
    name = (lesson.user or "").strip().lower()
    if len(name) > MAX_USER_LENGTH or not name.isprintable():
        raise SpamfilterError(f"a user's name is at most {MAX_USER_LENGTH} printable characters")
    if peer.is_admin:
        return name or (ANONYMOUS if lesson.restricted else ADMIN)
    account = admit(peer, settings)
    if account in settings.teachers:
        return name or account.lower()
    if name not in ("", account.lower()):
        raise SpamfilterError(f"{account} may teach only in its own name")
    return account.lower()


def admit(peer: Peer, settings: LearningSettings) -> str:
    """The name of a caller who may teach. Accounts and groups without a name go by number."""
    try:
        account = pwd.getpwuid(peer.uid).pw_name
    except KeyError:
        account = str(peer.uid)
    if peer.is_admin or account in settings.teachers:
        return account
    for group in os.getgrouplist(account, peer.gid) if settings.teacher_groups else ():
        try:
            name = grp.getgrgid(group).gr_name
        except KeyError:
            name = str(group)
        if name in settings.teacher_groups:
            return account
    raise SpamfilterError(
        f'{account} may not teach: add teachers = ["{account}"] under [learning] in the settings'
    )


class Lessons:
    def __init__(self, settings: Settings, database: Database, publisher: Publisher) -> None:
        self._settings, self._database, self._publisher = settings, database, publisher
        self._live: LiveModel | None = None
        self._scoring = threading.Lock()
        self.directions: Counter[str] = Counter()
        self.unscrubbed = False  # deleted mail may still be in the database's files

    def take(self, lesson: Lesson, payload: bytes, peer: Peer) -> Reply:
        teacher = teacher_name(lesson, peer, self._settings.learning)
        mail = [read_message(raw) for raw in _split(payload, lesson.sizes)]
        before = self._scores(mail)
        refusals = [ledger.refusal(message) for message in mail]
        usable = [message for message, refusal in zip(mail, refusals, strict=True) if not refusal]
        if lesson.verb == "forget":
            everyones = peer.is_admin and not lesson.restricted
            changes = self._forget(usable, None if everyones else teacher)
        else:
            entries = [ledger.make_entry(message, lesson.verb == "spam") for message in usable]
            with self._database.write() as connection:
                changes = ledger.record(connection, entries, teacher)
        notes = self._publish()
        changed, outcomes = iter(changes), []
        for old, new, refusal in zip(before, self._scores(mail), refusals, strict=True):
            outcomes.append(Outcome(not refusal and next(changed), old, new, refusal))
            if outcomes[-1].changed:
                self._count(lesson, teacher, old, new)
        return Reply(outcomes, notes)

    def scrub(self) -> None:
        self.unscrubbed = False
        try:
            if not self._database.scrub():
                self.unscrubbed = True
        except StoreError:
            self.unscrubbed = True

    def _forget(self, mail: list[Message], teacher: str | None) -> list[bool]:
        keys = [fingerprint(message) for message in mail]
        whose = () if teacher is None else (labels.c.teacher == teacher,)
        with self._database.write() as connection:
            doomed = ledger.events(connection, labels.c.fingerprint.in_(keys), *whose)
            models.take_back(connection, doomed, self._settings.learning)
        if doomed:
            self.scrub()
        known = {label.fingerprint for label in doomed}
        return [key in known for key in keys]

    def _publish(self) -> list[str]:
        notes = []
        try:
            if self._publisher.sync().needs_build:
                notes.append("The base model is being rebuilt from the ledger.")
        except (StoreError, OSError) as error:
            notes.append(f"It is stored, but scores do not show it yet: {error}")
        if self.unscrubbed:
            notes.append("The store is busy: the text leaves its files a little later.")
        if self._settings.model:
            notes.append(f"Scores will not change while `model` is set to {self._settings.model}.")
        return notes

    def _scores(self, mail: list[Message]) -> list[float]:
        with self._scoring:
            self._live = self._live or LiveModel(self._settings)
            self._live.refresh()
            base, correction = self._live.current()[:2]
            return [assess_content(base, correction, message, ()).score for message in mail]

    def _count(self, lesson: Lesson, teacher: str, before: float, after: float) -> None:
        log.info("learn=%s user=%a before=%.1f after=%.1f", lesson.verb, teacher, before, after)
        if lesson.verb != "forget":
            agreed = (before >= SPAM_POINTS) == (lesson.verb == "spam")
            self.directions["confirmed" if agreed else f"to_{lesson.verb}"] += 1


def _split(payload: bytes, sizes: list[int]) -> list[bytes]:
    if not 0 < len(sizes) <= MAX_BATCH or min(sizes) < 0 or sum(sizes) != len(payload):
        raise SpamfilterError(f"a lesson holds 1 to {MAX_BATCH} messages, with their sizes")
    if max(sizes) > MAX_MESSAGE_BYTES:
        raise SpamfilterError(f"a message to learn is at most {MAX_MESSAGE_BYTES >> 20} MiB")
    return [payload[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
