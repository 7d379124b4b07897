"""The learner's short-lived child: retention, erasure and refits, at the lowest priority.

It reads its settings from standard input and ends when that closes, so it never outlives the
learner. Its exit status is 1 if it failed, and EX_TEMPFAIL if another trainer is at work.
"""

import logging
import os
import sys
import threading
import time
from pathlib import Path

import msgspec

from spamfilterd.admin.access import StoreSettings
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.log import capture_logging
from spamfilterd.learning import retention
from spamfilterd.learning.influence import refit_due
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, models
from spamfilterd.store.database import Database, read_state

log = logging.getLogger("spamfilterd.trainer")


class Orders(msgspec.Struct, frozen=True):
    settings: StoreSettings
    rebuild: bool  # the active model has no build that this host can use


def work(settings: Settings, rebuild: bool) -> None:
    with Database.open(settings) as database, database.trainer(wait=False) as held:
        if not held:
            sys.exit(os.EX_TEMPFAIL)
        if deleted := retention.enforce(database, settings.learning, time.time()):
            log.info("deleted %d messages past the ledger's limits", deleted)
            database.scrub()
        with database.read() as connection:
            state = read_state(connection)
            active = models.recipe(connection, state.active)
            after = models.judged_through(state, active)
            due = refit_due(ledger.standing(connection), after, settings.learning, time.time())
        if not rebuild and (state.pinned or not due):
            return

        from spamfilterd.learning.refitting import Refitter

        refitter = Refitter(database, settings.learning)
        # A model from a file has no recipe. Once it is unpinned, a new one takes its place.
        if rebuild and (active.origin != "file" or state.pinned):
            log.info("rebuilding model %d", active.number)
            refitter.rebuild(active.number)
        else:
            log.info("refitting the base model")
            log.info("%s", refitter.refit("refit").summary)


def main() -> None:
    # One core, so that extraction forks no workers and scoring keeps the others.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.nice(19)
    capture_logging()
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    settings = orders.settings.over(Settings(state_dir=Path(orders.settings.state_dir)))
    try:
        work(settings, orders.rebuild)
    except (SpamfilterError, OSError) as error:
        log.error("the refit failed: %s", error)
        sys.exit(1)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
