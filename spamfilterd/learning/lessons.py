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
from itertools import accumulate, compress, pairwise

from spamfilterd.base.control import Peer
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.site import Site
from spamfilterd.engine.content import assess_content
from spamfilterd.engine.recall import Recall
from spamfilterd.learning import entries
from spamfilterd.learning.delivery import our_verdict
from spamfilterd.learning.influence import trusted_teachers
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.teaching import (
    MAX_BATCH,
    MAX_USER_LENGTH,
    LabelChange,
    Lesson,
    LessonReply,
)
from spamfilterd.learning.undoing import take_back
from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.limits import MAX_MESSAGE_BYTES
from spamfilterd.mail.message import Message, read_message
from spamfilterd.mailboxes.importing import as_received
from spamfilterd.model.live import LiveModel
from spamfilterd.policy.bands import RecipientBands
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from spamfilterd.store import erasure, ledger
from spamfilterd.store.backend import StoreError
from spamfilterd.store.database import Database
from spamfilterd.store.ledger import ADMIN, Selection
from spamfilterd.training import examples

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
        self._site, self._recall = Site(settings), Recall(settings)
        self._bands = RecipientBands(settings)
        self._live: LiveModel | None = None
        self._scoring = threading.Lock()
        self.directions: Counter[str] = Counter()

    def take(self, lesson: Lesson, payload: bytes, peer: Peer) -> LessonReply:
        teacher = teacher_name(lesson, peer, self._settings.learning)
        copies = _split(payload, lesson.sizes)
        mail = [read_message(as_received(raw)) for raw in copies]
        threshold = self._bands.of(teacher).tag
        before = self._scores(mail, teacher, threshold)
        refusals = [examples.refusal(message) for message in mail]
        usable = [place for place, refusal in enumerate(refusals) if not refusal]
        notes, echoes = [], set()
        if lesson.verb == "forget":
            whose = None if peer.is_admin and not lesson.restricted else teacher
            # A store may hold SpamAssassin's report itself, from a time when TELL left it wrapped.
            keys = [{fingerprint(mail[at].raw), fingerprint(copies[at])} for at in usable]
            changes = self._forget(keys, whose)
            if any(changes) and not self._erase():
                notes.append(erasure.PUT_OFF)
        else:
            spam = lesson.verb == "spam"
            echoes = {at for at in usable if self._is_echo(mail[at], spam, teacher)}
            usable = [at for at in usable if at not in echoes]
            changes = self._record([mail[at] for at in usable], spam, teacher)
        notes += self._publish()
        changed, outcomes = set(compress(usable, changes)), []
        for at, after in enumerate(self._scores(mail, teacher, threshold)):
            outcomes.append(
                LabelChange(at in changed, before[at], after, refusals[at], at in echoes)
            )
            if at in changed:
                self._count(lesson, teacher, outcomes[-1], threshold)
        return LessonReply(outcomes, notes)

    def _is_echo(self, message: Message, spam: bool, teacher: str) -> bool:
        """Whether a user's label only repeats our verdict, as a mail client's own rule would.

        One that takes back their earlier label is news all the same.
        """
        if teacher == ADMIN or our_verdict(message) != spam:
            return False
        with self._database.read() as connection:
            theirs = Selection(teacher, fingerprints=[fingerprint(message.raw)])
            return not ledger.events(connection, theirs)

    def _record(self, mail: list[Message], spam: bool, teacher: str) -> list[bool]:
        if not mail:
            return []
        given = [entries.make_taught_entry(self._site, message, spam, teacher) for message in mail]
        is_trusted = teacher in trusted_teachers(self._settings.learning)
        with self._database.write() as connection:
            return ledger.record(connection, given, teacher, replace=is_trusted)

    def _forget(self, keys: list[set[str]], teacher: str | None) -> list[bool]:
        selection = Selection(teacher, fingerprints=[key for either in keys for key in either])
        gone = {label.fingerprint for label in take_back(self._database, selection)}
        return [bool(either & gone) for either in keys]

    def _erase(self) -> bool:
        try:
            return erasure.finish(self._database)
        except (StoreError, OSError):
            return False

    def _publish(self) -> list[str]:
        notes = []
        try:
            if self._publisher.sync().needs_build:
                notes.append("The model is being rebuilt from the ledger.")
        except (StoreError, OSError) as error:
            notes.append(f"It is stored, but scores do not show it yet: {error}")
        if self._settings.model:
            notes.append(f"Scores will not change while `model` is set to {self._settings.model}.")
        return notes

    def _scores(self, mail: list[Message], teacher: str, threshold: float) -> list[float]:
        """As the teacher would see them, but for the allow and block lists."""
        with self._scoring:
            self._live = self._live or LiveModel(self._settings)
            self._live.refresh()
            active = self._live.current()
        scores, recipients = [], [teacher] if teacher else []
        for message in mail:
            facts = self._site.stored_facts(message)
            signs = self._site.signs(message, facts)
            content = assess_content(active.base, active.correction, message, signs)
            recalled = self._recall.applied(content, active, message, facts, recipients, threshold)
            scores.append(recalled.score)
        return scores

    def _count(self, lesson: Lesson, teacher: str, change: LabelChange, threshold: float) -> None:
        before, after = change.before, change.after
        log.info("learn=%s user=%a before=%.1f after=%.1f", lesson.verb, teacher, before, after)
        if lesson.verb != "forget":
            agreed = (before >= threshold) == (lesson.verb == "spam")
            self.directions["confirmed" if agreed else f"to_{lesson.verb}"] += 1


def _split(payload: bytes, sizes: list[int]) -> list[bytes]:
    if not 0 < len(sizes) <= MAX_BATCH or min(sizes) < 0 or sum(sizes) != len(payload):
        raise SpamfilterError(f"a lesson holds 1 to {MAX_BATCH} messages, with their sizes")
    if max(sizes) > MAX_MESSAGE_BYTES:
        raise SpamfilterError(f"a message to learn is at most {MAX_MESSAGE_BYTES >> 20} MiB")
    return [payload[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
