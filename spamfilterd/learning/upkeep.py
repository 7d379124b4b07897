"""The slow work on a store: retention, rebuilds and the refits that fall due.

scikit-learn is loaded only if there is something to fit. Raises SpamfilterError or OSError.
"""

import logging
import time

from spamfilterd.learning import outbound, retention
from spamfilterd.learning.influence import refit_due
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, models
from spamfilterd.store.database import Database, read_state

log = logging.getLogger("spamfilterd.trainer")


def keep_up(settings: Settings, database: Database, rebuild: bool) -> None:
    """The caller holds the trainer's lock. `rebuild`: the active model has no usable build."""
    outbound.expire(database, time.time())
    if deleted := retention.enforce(database, settings.learning, time.time()):
        log.info("deleted %d messages past the ledger's limits", deleted)
    with database.read() as connection:
        state = read_state(connection)
        active = models.recipe(connection, state.active)
        after = models.judged_through(state, active)
        due = refit_due(ledger.events(connection), after, settings.learning, time.time())
    if not rebuild and (state.pinned or not due):
        return

    from spamfilterd.learning.refitting import Refitter, TooFewLabels

    refitter = Refitter(database, settings)
    # A model from a file has no recipe. Once it is unpinned, a new one takes its place.
    if rebuild and (active.origin != "file" or state.pinned):
        log.info("rebuilding model %d", active.number)
        refitter.rebuild(active.number)
    else:
        log.info("refitting the model")
        try:
            log.info("%s", refitter.refit("refit").summary)
        except TooFewLabels as reason:
            if rebuild:  # the host has no model of its own meanwhile
                raise
            log.info("the refit waits: %s", reason)
