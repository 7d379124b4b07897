"""The learner: it takes labels and records, keeps the published files current, and orders refits.

It outlasts any failure of the store or the disk, and tries again every TICK_SECONDS. Workers never
wait for it. It ends on SIGTERM.
"""

import contextlib
import logging
import signal
import sys
import time

import msgspec

from spamfilterd.admin import history, status
from spamfilterd.admin.access import OpenStore
from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.corrections import tally
from spamfilterd.learning.held_mail import HoldRequest
from spamfilterd.learning.history import History
from spamfilterd.learning.history_entry import Request
from spamfilterd.learning.influence import trusted_teachers
from spamfilterd.learning.lessons import Lessons, admit
from spamfilterd.learning.lists_publisher import publish_lists
from spamfilterd.learning.outbound import note_sent
from spamfilterd.learning.outbound_publisher import publish_keys, publish_suspects
from spamfilterd.learning.publisher import Publisher, Synced
from spamfilterd.learning.records import Record
from spamfilterd.learning.teaching import Lesson
from spamfilterd.model.live import LiveModel
from spamfilterd.server.keeper import Keeper
from spamfilterd.server.learner_metrics import Figures
from spamfilterd.server.learner_schedule import Schedule
from spamfilterd.server.process import release_memory
from spamfilterd.settings.load import Settings
from spamfilterd.settings.sending import encode_settings
from spamfilterd.store import erasure, hosts, ledger
from spamfilterd.store.backend import StoreError
from spamfilterd.store.database import Database

TICK_SECONDS = 1.0
CHECK_IN_SECONDS = 10.0
DRAIN_SECONDS = 3.0
COUNTING_SHARE = 0.02  # of its time, at most, goes to counting a large ledger
ERASING_SHARE = 0.1  # and this much to an erasure that has to be tried again

log = logging.getLogger(__name__)


def run_learner(settings: Settings) -> None:
    """Raises SpamfilterError only if the store's settings are wrong or its folder is not ours."""
    with Database.open(settings) as database:
        Learner(settings, database).run()


class Learner:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self._publisher = Publisher(settings, database)
        self._lessons = Lessons(settings, database, self._publisher)
        self._schedule = Schedule(settings, database)
        self._history = History(settings, database)
        self._keeper = Keeper(settings, database)
        self._figures = Figures()
        self._listed_revision = -1
        self._problem = ""
        self._stopping = self._asleep = False
        self._counted_revision, self._next_count = -1, 0.0
        self._checked_in_with, self._next_check_in = "", 0.0
        self._next_erasure, self._untried = 0.0, 0

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        socket = self._settings.state_dir / control.LEARNER_SOCKET
        listener = control.Listener(socket, self._answer, self._admit)
        listener.start()
        self._keeper.start()
        try:
            while not self._stopping:
                self._round()
        finally:
            self._asleep = False
            listener.close()
            self._schedule.stop()
            listener.drain(DRAIN_SECONDS)

    def _stop(self, *_: object) -> None:
        self._stopping = True
        if self._asleep:  # elsewhere, an exception would land in the database's driver
            sys.exit(0)

    def _round(self) -> None:
        try:
            self._tick()
            self._note_problem("")
            if self._database.await_change(TICK_SECONDS):
                return
        except (SpamfilterError, OSError) as error:
            self._note_problem(str(error))
            if isinstance(error, StoreError):
                self._figures.store_up = False
                self._database.disconnect()
        self._asleep = True
        if not self._stopping:
            time.sleep(TICK_SECONDS)
        self._asleep = False

    def _tick(self) -> None:
        figures, asked = self._figures, time.time()
        synced = self._publisher.sync()
        figures.store_up = True
        if not synced.needs_build or not self._schedule.failing:
            figures.synced = asked
        self._publish_outbound()
        if synced.state.revision != self._listed_revision:
            publish_lists(self._settings.state_dir, self._database)
            self._listed_revision = synced.state.revision
        self._count(synced)
        release_memory()
        if self._database.backend.shared:
            self._check_in(synced.base.id)
        self._schedule.step(synced, figures.messages, self._untried)
        self._history.trim_if_due()
        self._erase(synced)

    def _publish_outbound(self) -> None:
        state_dir = self._settings.state_dir
        self._figures.suspect_accounts = publish_suspects(state_dir, self._database)
        publish_keys(state_dir, self._database)

    def _record(self, payload: bytes) -> None:
        note_sent(self._database, msgspec.msgpack.decode(payload, type=list[Record]))
        # They are stored, so the worker must not send them again. The next round reports the cause.
        with contextlib.suppress(StoreError, OSError):
            self._publish_outbound()

    def _erase(self, synced: Synced) -> None:
        began = time.monotonic()
        if synced.state.unerased is None:
            erasure.expire_copies(self._database, synced.state.copied_through is not None)
        elif began >= self._next_erasure:
            try:
                erasure.finish(self._database)
            finally:
                self._next_erasure = began + (time.monotonic() - began) / ERASING_SHARE

    def _count(self, synced: Synced) -> None:
        began = time.monotonic()
        if synced.state.revision != self._counted_revision and began >= self._next_count:
            with self._database.read() as connection:
                learning, figures = self._settings.learning, self._figures
                figures.messages = ledger.counts(connection, trusted_teachers(learning))
                acting, self._untried = tally(connection, learning, synced.judged_through)
                figures.corrections_active = acting
            self._counted_revision = synced.state.revision
            self._next_count = began + (time.monotonic() - began) / COUNTING_SHARE

    def _check_in(self, model_id: str) -> None:
        if model_id == self._checked_in_with and time.monotonic() < self._next_check_in:
            return
        lag = time.time() - self._figures.synced
        with self._database.write_quietly() as connection:
            hosts.check_in(connection, self._settings.state_dir, model_id, lag)
            everyone = hosts.listed(connection)
        self._figures.hosts = len(everyone)
        self._figures.hosts_behind = sum(host.behind for host in everyone)
        self._checked_in_with, self._next_check_in = model_id, time.monotonic() + CHECK_IN_SECONDS

    def _note_problem(self, problem: str) -> None:
        if problem and problem != self._problem:
            log.error("learning is on hold, and mail is scored as before: %s", problem)
        elif self._problem and not problem:
            log.info("learning works again")
        self._problem = problem

    def _admit(self, peer: control.Peer) -> None:
        admit(peer, self._settings.learning)

    def _answer(self, fields: control.Fields, payload: bytes, peer: control.Peer) -> control.Fields:
        action = fields.get("do")
        if action == "teach":
            try:
                lesson = msgspec.convert(fields.get("lesson"), Lesson)
            except msgspec.ValidationError as error:
                raise SpamfilterError(f"malformed lesson: {error}") from None
            reply = self._lessons.take(lesson, payload, peer)
            reply.notes.append(f"Store: {self._database.name}")
            return msgspec.structs.asdict(reply)
        control.admins_only(peer)
        if action == "record":
            self._record(payload)
            return {}
        if action == "history":
            self._history.add(payload)
            return {}
        if action == "hold":
            self._keeper.hold(msgspec.convert(fields["request"], HoldRequest), payload)
            return {}
        if action == "pass":
            return {"valid": self._keeper.spend_pass(fields["token"], fields["to"])}
        if action == "search":  # which saves the command the time to load the store's libraries
            store = OpenStore(self._settings, self._database, log.info)
            answer = history.answer(store, msgspec.msgpack.decode(payload, type=Request))
            return msgspec.structs.asdict(answer)
        if action == "figures":
            return msgspec.structs.asdict(self._current_figures())
        if action == "settings":
            return {"settings": encode_settings(self._settings)}
        if action == "sync":
            try:
                self._publisher.sync()
                self._publish_outbound()
            except OSError as error:
                raise SpamfilterError(f"stored, but not in use yet: {error}") from None
            return {}
        if action == "status":
            live = LiveModel(self._settings)
            return status.gather(self._settings, self._database, live, self._problem, running=True)
        raise SpamfilterError("unknown request")

    def _current_figures(self) -> Figures:
        figures = self._figures
        figures.corrections.update(self._lessons.directions)
        figures.retrain_failures = self._schedule.failures
        if synced := self._publisher.last:
            figures.unusable, figures.pinned = synced.published.tag_only, synced.state.pinned
            figures.base_created = synced.base.info.created
            figures.gate_results = {"passed": synced.state.passed, "refused": synced.state.refused}
        return figures
