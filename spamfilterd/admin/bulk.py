"""`train` without --output: the mail goes to the ledger, and a new model to the gate.

Mail is streamed and committed in batches, so an interrupted run can simply be repeated. Raises
SpamfilterError.
"""

import time
from collections.abc import Iterable
from itertools import groupby, islice
from operator import itemgetter

from spamfilterd.admin.access import Notify, OpenStore, open_store
from spamfilterd.base.parallel import ordered_map
from spamfilterd.checks.site import Site
from spamfilterd.learning import entries, retention
from spamfilterd.learning.refitting import Trained
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.selection import Labelled
from spamfilterd.settings.load import Settings
from spamfilterd.store import erasure, ledger
from spamfilterd.training.examples import refusal
from spamfilterd.training.methods import Choices

BATCH_MESSAGES = 500


def train_into_store(
    settings: Settings, messages: Iterable[Labelled], choices: Choices, notify: Notify
) -> Trained:
    with open_store(settings, notify, create=True) as store:
        database, learning = store.database, store.settings.learning
        # Held from the first label on, or the daemon would refit from half of the import.
        with store.refitter() as refitter:
            notify(_add_to_ledger(store, messages))
            if deleted := retention.enforce(database, learning, time.time()):
                notify(f"{deleted:,} of the oldest messages were past the ledger's limits")
            trained = refitter.refit("train", choices)
        store.publish()
        erasure.finish(database)
        return trained


def _add_to_ledger(store: OpenStore, messages: Iterable[Labelled]) -> str:
    site = Site(store.settings)

    def make_entry(item: Labelled) -> tuple[str, ledger.Entry] | None:
        message = read_message(item.raw)
        return (
            None if refusal(message) else (item.owner, entries.make_entry(site, message, item.spam))
        )

    made = ordered_map(make_entry, messages, lambda item: len(item.raw))
    new = known = unfit = 0
    while batch := list(islice(made, BATCH_MESSAGES)):
        usable = [owned for owned in batch if owned]
        changed: list[bool] = []
        with store.database.write() as connection:
            for owner, theirs in groupby(usable, itemgetter(0)):
                given, teacher = [entry for _, entry in theirs], owner or ledger.ADMIN
                changed += ledger.record(connection, given, teacher, bulk=True, replace=True)
        new, known = new + changed.count(True), known + changed.count(False)
        unfit += len(batch) - len(usable)
    left_out = f", {unfit:,} empty or GTUBE and left out" if unfit else ""
    return f"Ledger: {new:,} labels added, {known:,} known already{left_out}"
