"""Keeping the ledger within its limits, for each class on its own.

Old labels expire, but never a class's newest KEPT_AT_ANY_AGE. Past the count or the size, the
teacher who holds the most gives way, oldest first, so nobody's flood pushes out the others.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence

from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store import erasure, ledger
from spamfilterd.store.database import Database
from spamfilterd.store.ledger import Label

KEPT_AT_ANY_AGE = 1000


def enforce(database: Database, settings: LearningSettings, now: float) -> int:
    """Delete what is past the limits, and return the number of messages deleted."""
    with database.read() as connection:
        history = defaultdict(list)
        for label in ledger.events(connection):
            history[label.fingerprint].append(label)
    shared = {key for key, given in history.items() if len({one.teacher for one in given}) > 1}
    surplus: list[Label] = []
    for spam in (False, True):
        kept = sorted(given[-1] for given in history.values() if given[-1].spam == spam)
        oldest = now - settings.keep_days * 86400
        expired = [label for label in kept[:-KEPT_AT_ANY_AGE] if label.taught < oldest]
        kept = _without(kept, expired)
        # A message that others labelled too goes last, or relabelling would be a way to evict it.
        kept.sort(key=lambda one: (one.fingerprint in shared, one.sent if one.bulk else one.taught))
        too_many = _excess(kept, lambda _: 1, settings.keep_messages)
        kept = _without(kept, too_many)
        too_large = _excess(kept, lambda label: label.size, settings.keep_megabytes << 20)
        surplus += expired + too_many + too_large
    for batch in ledger.batches(surplus):
        with database.write() as connection:
            ledger.delete(connection, [one for last in batch for one in history[last.fingerprint]])
            erasure.note_deletion(database, connection, None)
    return len(surplus)


def _without(labels: Sequence[Label], gone: Sequence[Label]) -> list[Label]:
    numbers = {label.id for label in gone}
    return [label for label in labels if label.id not in numbers]


def _excess(labels: Sequence[Label], cost: Callable[[Label], int], limit: int) -> list[Label]:
    over = sum(map(cost, labels)) - limit
    queues = defaultdict(list)
    for label in reversed(labels):
        queues[label.teacher, label.bulk].append(label)
    largest = [(-sum(map(cost, queue)), source) for source, queue in queues.items()]
    heapq.heapify(largest)
    excess = []
    while over > 0:
        held, source = largest[0]
        excess.append(queues[source].pop())
        over -= cost(excess[-1])
        heapq.heapreplace(largest, (held + cost(excess[-1]), source))
    return excess
