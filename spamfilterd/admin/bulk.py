"""`train` without --output: the mail goes to the ledger, and a new model to the gate.

Mail is streamed and committed in batches, so an interrupted run can simply be repeated. Raises
SpamfilterError.
"""

import time
from collections.abc import Iterable
from itertools import islice

from spamfilterd.admin.access import Report, open_session
from spamfilterd.base.parallel import ordered_map
from spamfilterd.learning import retention
from spamfilterd.learning.refitting import Choices, Trained
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger
from spamfilterd.store.database import Database

BATCH_MESSAGES = 500


def train_into_store(
    settings: Settings, messages: Iterable[tuple[bytes, bool]], choices: Choices, report: Report
) -> Trained:
    with open_session(settings, report, create=True) as session:
        database, learning = session.database, session.settings.learning
        # Held from the first label on, or the daemon would refit from half of the import.
        with session.refitter() as refitter:
            report(_add_to_ledger(database, messages))
            if deleted := retention.enforce(database, learning, time.time()):
                report(f"{deleted:,} of the oldest messages were past the ledger's limits")
            trained = refitter.refit("train", choices)
        session.publish()
        return trained


def _add_to_ledger(database: Database, messages: Iterable[tuple[bytes, bool]]) -> str:
    entries = ordered_map(_entry, messages, lambda item: len(item[0]))
    new = known = unfit = 0
    while batch := list(islice(entries, BATCH_MESSAGES)):
        usable = [entry for entry in batch if entry]
        with database.write() as connection:
            changed = ledger.record(connection, usable, bulk=True)
        new, known = new + changed.count(True), known + changed.count(False)
        unfit += len(batch) - len(usable)
    left_out = f", {unfit:,} empty or GTUBE and left out" if unfit else ""
    return f"Ledger: {new:,} labels added, {known:,} known already{left_out}"


def _entry(item: tuple[bytes, bool]) -> ledger.Entry | None:
    message = read_message(item[0])
    return None if ledger.refusal(message) else ledger.make_entry(message, item[1])
