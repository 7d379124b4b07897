"""Queries for the newest labels from `learn`, which act as corrections. Each names its bound."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, select

from spamfilterd.store.ledger import Label, batches, fetch, is_trusted
from spamfilterd.store.schema import labels, messages

_PAGE = 200
_LATER = labels.alias("later")
_IS_LATER = (_LATER.c.fingerprint == labels.c.fingerprint) & (_LATER.c.id > labels.c.id)
_NEWEST_FIRST = select(labels).order_by(labels.c.id.desc())
_IS_LAST_WORD = ~exists().where(_IS_LATER, _LATER.c.teacher == labels.c.teacher)


class Activity(NamedTuple):
    """One teacher's labels from `learn`. The two numbers change whenever those do."""

    labels: int
    sum_of_ids: int


def by_trusted(connection: Connection, trusted: Collection[str], limit: int) -> list[Label]:
    """Their newest labels that no later one of theirs, nor an import, has overruled."""
    later_is_trusted = _LATER.c.teacher.in_(trusted) & ~_LATER.c.bulk
    overruled = exists().where(
        _IS_LATER, later_is_trusted | (_LATER.c.bulk & (_LATER.c.spam != labels.c.spam))
    )
    theirs = _NEWEST_FIRST.where(~labels.c.bulk, labels.c.teacher.in_(trusted), ~overruled)
    return fetch(connection, theirs.limit(limit))


def by_user(connection: Connection, teacher: str, limit: int) -> list[Label]:
    """One user's last words, on the newest messages that they taught."""
    theirs = _NEWEST_FIRST.where(~labels.c.bulk, labels.c.teacher == teacher, _IS_LAST_WORD)
    return fetch(connection, theirs.limit(limit))


def by_users(connection: Connection, trusted: Collection[str], limit: int, cap: int) -> list[Label]:
    """The newest last words of all other teachers, and at most `cap` of a class from each."""
    chosen: list[Label] = []
    taken: Counter[tuple[str, bool]] = Counter()
    query = _NEWEST_FIRST.where(~labels.c.bulk, labels.c.teacher.not_in(trusted), _IS_LAST_WORD)
    before = 1 << 62
    while len(chosen) < limit:
        full = [source for source, count in taken.items() if count >= cap]
        has_room = (_has_room(spam, full) for spam in (False, True))
        page = fetch(connection, query.where(labels.c.id < before, *has_room).limit(_PAGE))
        for label in page:
            taken[label.teacher, label.spam] += 1
            if taken[label.teacher, label.spam] <= cap:
                chosen.append(label)
        if len(page) < _PAGE:
            break
        before = page[-1].id
    return chosen[:limit]


def _has_room(spam: bool, full: list[tuple[str, bool]]) -> ColumnElement[bool]:
    teachers = [teacher for teacher, side in full if side == spam]
    return (labels.c.spam != spam) | labels.c.teacher.not_in(teachers)


def trusted_ham(connection: Connection, trusted: Collection[str], limit: int) -> list[str]:
    """The fingerprints of the newest ham that was imported, or taught by these teachers."""
    disputed = exists().where(_IS_LATER, _LATER.c.spam, is_trusted(_LATER, trusted))
    query = _NEWEST_FIRST.where(~labels.c.spam, is_trusted(labels, trusted), ~disputed)
    return [label.fingerprint for label in fetch(connection, query.limit(limit))]


def trusted_classes(
    connection: Connection, trusted: Collection[str], keys: Sequence[str]
) -> dict[str, bool]:
    """Whether each of these messages is spam, where an import or one of these teachers says."""
    query = select(labels.c.fingerprint, labels.c.spam).where(is_trusted(labels, trusted))
    return {
        key: spam
        for batch in batches(keys)
        for key, spam in connection.execute(
            query.where(labels.c.fingerprint.in_(batch)).order_by(labels.c.id)
        )
    }


def activity(connection: Connection, after: int = 0) -> dict[str, Activity]:
    """For each teacher, of the labels from `learn` since label `after`. It scans one index."""
    query = select(labels.c.teacher, func.count(), func.sum(labels.c.id))
    rows = connection.execute(
        query.where(~labels.c.bulk, labels.c.id > after).group_by(labels.c.teacher)
    )
    return {teacher: Activity(count, int(total)) for teacher, count, total in rows}


def descriptions(
    connection: Connection, keys: Sequence[str]
) -> Iterator[tuple[str, bytes | None, str | None]]:
    """The fingerprint, traits and facts of these messages, in no order."""
    query = select(messages.c.fingerprint, messages.c.traits, messages.c.facts)
    for batch in batches(keys):
        yield from connection.execute(query.where(messages.c.fingerprint.in_(batch))).all()
