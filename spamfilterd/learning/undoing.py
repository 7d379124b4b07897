"""Taking labels back, so that the store is as if it had never had them. Raises StoreError."""

from spamfilterd.store import erasure, ledger, models
from spamfilterd.store.database import Database, read_state, update_state
from spamfilterd.store.ledger import Label, Selection


def take_back(database: Database, selection: Selection) -> list[Label]:
    """Delete these labels, and every build that may have been fitted to one. Returns the labels.

    The models' recipes stay, so the active one is built again from the labels that are left.
    """
    with database.write() as connection:
        doomed = ledger.events(connection, selection)
        if doomed:
            first, state = doomed[0].id, read_state(connection)
            ledger.delete(connection, doomed)
            models.delete_builds_since(connection, first)
            erasure.note_deletion(database, connection, first)
            tried_through = min(state.tried_through, first - 1)
            update_state(connection, epoch=state.epoch + 1, tried_through=tried_through)
    return doomed
