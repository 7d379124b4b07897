"""The ledger: each label is an event, and a message's newest event is the label that stands.

These functions work inside the caller's transaction. One teacher's history of one message is
bounded by MAX_EVENTS.
"""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, and_, exists, func, not_, select

from spamfilterd.learning.influence import ADMIN, Label
from spamfilterd.mail.message import Message
from spamfilterd.mail.stripping import fingerprint, without_attachments
from spamfilterd.store.database import read_state, update_state
from spamfilterd.store.schema import labels, messages

MAX_EVENTS = 20
_KEYS_AT_ONCE = 500
_MESSAGES_AT_ONCE = 50

Item = TypeVar("Item")


class Entry(NamedTuple):
    """A message as the ledger keeps it."""

    fingerprint: str
    spam: bool
    sent: float | None
    content: bytes


def refusal(message: Message) -> str:
    """Why a message cannot be learnt, or nothing."""
    if message.gtube:
        return "it is the GTUBE test message"
    if not message.subject and not message.text and not message.headers:
        return "it is empty"
    return ""


def make_entry(message: Message, spam: bool) -> Entry:
    content = zlib.compress(without_attachments(message.raw), 3)
    return Entry(fingerprint(message), spam, message.date, content)


def record(
    connection: Connection, entries: Sequence[Entry], teacher: str = ADMIN, bulk: bool = False
) -> list[bool]:
    """Add a label for each entry. False stands for one that this teacher had given already."""
    history = defaultdict(list)
    for keys in batches([entry.fingerprint for entry in entries]):
        for label in events(connection, labels.c.fingerprint.in_(keys)):
            history[label.fingerprint].append(label)
    now, number = time.time(), read_state(connection).last_label
    added, contents, overflow, changed = [], [], [], []
    for key, spam, sent, content in entries:
        earlier = history[key]
        changed.append(not _repeats(earlier, spam, teacher, bulk))
        if not changed[-1]:
            continue
        if not earlier:
            contents.append({"fingerprint": key, "content": content})
        number += 1
        size = earlier[0].size if earlier else len(content)
        earlier.append(Label(number, key, spam, teacher, bulk, now, min(sent or now, now), size))
        added.append(earlier[-1]._asdict())
        overflow += [label.id for label in earlier if label.teacher == teacher][:-MAX_EVENTS]
    if contents:
        connection.execute(messages.insert(), contents)
    if added:
        connection.execute(labels.insert(), added)
        update_state(connection, last_label=number)
    if overflow:
        connection.execute(labels.delete().where(labels.c.id.in_(overflow)))
    return changed


def _repeats(earlier: list[Label], spam: bool, teacher: str, bulk: bool) -> bool:
    # Agreement with another teacher is news: it must outlast the undoing of their labels.
    for label in reversed(earlier):
        if label.spam != spam:
            return False
        if label.teacher == teacher and (bulk or not label.bulk):
            return True
    return False


def delete(connection: Connection, doomed: Sequence[Label]) -> None:
    """Delete these labels, and the messages that have no other."""
    for batch in batches(doomed):
        connection.execute(labels.delete().where(labels.c.id.in_([label.id for label in batch])))
        unlabelled = ~exists().where(labels.c.fingerprint == messages.c.fingerprint)
        among_them = messages.c.fingerprint.in_([label.fingerprint for label in batch])
        connection.execute(messages.delete().where(among_them, unlabelled))


def events(connection: Connection, *conditions: ColumnElement[bool]) -> list[Label]:
    """Labels, standing or not, oldest first."""
    return _labels(connection, select(labels).where(*conditions).order_by(labels.c.id))


def standing(connection: Connection, after: int = 0, through: int | None = None) -> list[Label]:
    """The labels that stand, or that stood when label `through` was the newest; oldest first."""
    return events(connection, labels.c.id > after, _stands(through))


def newest_corrections(
    connection: Connection, limit: int, cap: Callable[[str], int | None]
) -> list[Label]:
    """Standing labels from `learn`, newest first, and at most `cap(teacher)` of each class."""
    chosen: list[Label] = []
    taken: Counter[tuple[str, bool]] = Counter()
    query = _NEWEST.limit(limit)
    while len(chosen) < limit:
        page = _labels(connection, query)
        for label in page:
            source = label.teacher, label.spam
            if taken[source] == cap(label.teacher):
                continue
            chosen.append(label)
            taken[source] += 1
            if taken[source] == cap(label.teacher):
                query = query.where(not_(and_(*_given_by(*source))))
        if len(page) < limit:
            break
        query = query.where(labels.c.id < page[-1].id)
    return chosen[:limit]


def counts(connection: Connection) -> dict[str, int]:
    """Messages by their standing label."""
    query = select(labels.c.spam, func.count()).where(_stands(None)).group_by(labels.c.spam)
    found = dict(connection.execute(query).all())
    return {"ham": found.get(False, 0), "spam": found.get(True, 0)}


def contents(connection: Connection, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """The fingerprint and mail of those messages that are still there, in no order."""
    for batch in batches(keys, _MESSAGES_AT_ONCE):
        for key, content in connection.execute(
            select(messages).where(messages.c.fingerprint.in_(batch))
        ):
            yield key, zlib.decompress(content)


def batches(items: Sequence[Item], size: int = _KEYS_AT_ONCE) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _given_by(teacher: str, spam: bool) -> tuple[ColumnElement[bool], ...]:
    return labels.c.teacher == teacher, labels.c.spam == spam


def _stands(through: int | None) -> ColumnElement[bool]:
    later = labels.alias("later")
    newer = exists().where(later.c.fingerprint == labels.c.fingerprint, later.c.id > labels.c.id)
    if through is None:
        return ~newer
    return and_(labels.c.id <= through, ~newer.where(later.c.id <= through))


def _labels(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Label]:
    return [Label._make(row) for row in connection.execute(query)]


_NEWEST = select(labels).where(~labels.c.bulk, _stands(None)).order_by(labels.c.id.desc())
