"""The ledger: messages, and the labels that were given to them, each as an event.

Which labels count is for `learning` to say. These functions work inside the caller's transaction.
One teacher's history of one message is bounded by MAX_EVENTS.
"""

import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, case, exists, func, or_, select

from spamfilterd.store.database import read_state, update_state
from spamfilterd.store.schema import labels, messages

ADMIN = ""  # the teacher of labels that name no user
MAX_EVENTS = 20
_NO_FACTS = "{}"
_KEYS_AT_ONCE = 500
_MESSAGES_AT_ONCE = 50

Item = TypeVar("Item")


class Label(NamedTuple):
    """A row of `labels`."""

    id: int
    fingerprint: str
    spam: bool
    teacher: str
    bulk: bool
    taught: float
    sent: float
    size: int
    recipients: str = ""
    newsletter: str = ""


class Entry(NamedTuple):
    """A message on its way into the ledger."""

    fingerprint: str
    spam: bool
    sent: float | None
    content: bytes  # compressed
    facts: str
    traits: bytes | None = None
    recipients: str = ""
    newsletter: str = ""


class StoredMail(NamedTuple):
    fingerprint: str
    raw: bytes
    facts: str | None  # JSON; None for mail that an earlier release stored


class Selection(NamedTuple):
    """The labels that match all that is given."""

    teacher: str | None = None
    since: float | None = None
    bulk: bool | None = None
    fingerprints: Sequence[str] | None = None
    through: int | None = None  # the highest id


EVERYTHING = Selection()


def record(
    connection: Connection,
    entries: Sequence[Entry],
    teacher: str = ADMIN,
    bulk: bool = False,
    replace: bool = False,
) -> list[bool]:
    """Add a label for each entry. False stands for one that this teacher had given already.

    With `replace`, these copies take the place of those that are stored already. Only an import
    can turn known facts into unknown ones.
    """
    history = defaultdict(list)
    for keys in batches([entry.fingerprint for entry in entries]):
        for label in events(connection, Selection(fingerprints=keys)):
            history[label.fingerprint].append(label)
    if replace:
        known = [entry for entry in entries if entry.fingerprint in history]
        _replace_copies(connection, known, even_known_facts=bulk)
    now, number = time.time(), read_state(connection).last_label
    added, new_messages, overflow, changed = [], [], [], []
    for entry in entries:
        key, earlier = entry.fingerprint, history[entry.fingerprint]
        changed.append(not _repeats(earlier, entry.spam, teacher, bulk))
        if not changed[-1]:
            continue
        if not earlier:
            new_messages.append({"fingerprint": key, **_message_columns(entry)})
        number += 1
        size = earlier[0].size if earlier and not replace else len(entry.content)
        sent = min(entry.sent or now, now)
        shown = entry.recipients, entry.newsletter
        earlier.append(Label(number, key, entry.spam, teacher, bulk, now, sent, size, *shown))
        added.append(earlier[-1]._asdict())
        overflow += [label.id for label in earlier if label.teacher == teacher][:-MAX_EVENTS]
    if new_messages:
        connection.execute(messages.insert(), new_messages)
    if added:
        connection.execute(labels.insert(), added)
        update_state(connection, last_label=number)
    if overflow:
        connection.execute(labels.delete().where(labels.c.id.in_(overflow)))
    return changed


def _message_columns(entry: Entry) -> dict[str, Any]:
    return {"content": entry.content, "facts": entry.facts, "traits": entry.traits}


def _replace_copies(
    connection: Connection, entries: Sequence[Entry], even_known_facts: bool
) -> None:
    replaced = 0
    for entry in entries:
        columns = _message_columns(entry)
        if entry.facts == _NO_FACTS and not even_known_facts:
            del columns["facts"]
        if entry.traits is None:
            del columns["traits"]
        differs = or_(*(messages.c[name].is_distinct_from(new) for name, new in columns.items()))
        outdated = messages.update().filter_by(fingerprint=entry.fingerprint).where(differs)
        replaced += connection.execute(outdated.values(columns)).rowcount
    if replaced:
        update_state(connection, replacements=read_state(connection).replacements + 1)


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


def events(connection: Connection, selection: Selection = EVERYTHING) -> list[Label]:
    """Labels, overruled or not, oldest first."""
    return fetch(connection, select(labels).where(*_conditions(selection)).order_by(labels.c.id))


def newest(connection: Connection, selection: Selection, limit: int, skip: int) -> list[Label]:
    """Newest first."""
    query = select(labels).where(*_conditions(selection)).order_by(labels.c.id.desc())
    return fetch(connection, query.limit(limit).offset(skip))


def fetch(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[Label]:
    """`query` selects whole rows of `labels`."""
    return list(map(Label._make, connection.execute(query).all()))


def is_trusted(table: Any, trusted: Collection[str]) -> ColumnElement[bool]:
    """Whether a label was imported or is from `trusted`. `table` is `labels` or an alias of it."""
    condition: ColumnElement[bool] = table.c.bulk | table.c.teacher.in_(trusted)
    return condition


def by_teacher(connection: Connection, selection: Selection) -> Sequence[Any]:
    """The number of `labels` and the `latest` time, for each `teacher`, `bulk` and `spam`."""
    kind = labels.c.teacher, labels.c.bulk, labels.c.spam
    query = select(*kind, func.count().label("labels"), func.max(labels.c.taught).label("latest"))
    return connection.execute(query.where(*_conditions(selection)).group_by(*kind)).all()


def import_owners(connection: Connection, among: Sequence[str]) -> Sequence[str]:
    """Those of these users whose mailboxes were imported."""
    query = select(labels.c.teacher).where(labels.c.teacher.in_(among), labels.c.bulk)
    return connection.scalars(query.distinct()).all()


def _conditions(selection: Selection) -> Iterator[ColumnElement[bool]]:
    if selection.teacher is not None:
        yield labels.c.teacher == selection.teacher
    if selection.since is not None:
        yield labels.c.taught >= selection.since
    if selection.bulk is not None:
        yield labels.c.bulk == selection.bulk
    if selection.fingerprints is not None:
        yield labels.c.fingerprint.in_(selection.fingerprints)
    if selection.through is not None:
        yield labels.c.id <= selection.through


def counts(connection: Connection, trusted: Collection[str] = (ADMIN,)) -> dict[str, int]:
    """Messages by their newest label. One that is imported or from `trusted` outranks the rest."""
    trusted_id = case((is_trusted(labels, trusted), labels.c.id))
    deciding = func.coalesce(func.max(trusted_id), func.max(labels.c.id))
    is_deciding = labels.c.id.in_(select(deciding).group_by(labels.c.fingerprint).correlate(None))
    query = select(labels.c.spam, func.count()).where(is_deciding).group_by(labels.c.spam)
    found = dict(connection.execute(query).all())
    return {"ham": found.get(False, 0), "spam": found.get(True, 0)}


def contents(connection: Connection, keys: Sequence[str]) -> Iterator[StoredMail]:
    """Those of these messages that are still there, in no order."""
    query = select(messages.c.fingerprint, messages.c.content, messages.c.facts)
    for batch in batches(keys, _MESSAGES_AT_ONCE):
        for key, content, facts in connection.execute(
            query.where(messages.c.fingerprint.in_(batch))
        ):
            yield StoredMail(key, zlib.decompress(content), facts)


def batches(items: Sequence[Item], size: int = _KEYS_AT_ONCE) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
