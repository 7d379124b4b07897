"""The history's tables. These functions work inside the caller's transaction.

No index can find text in the middle of a Subject at a price that each message could pay. So the
columns that are searched are kept narrow, in a table of their own, and a search reads through it
from the newest row. Its work is at most linear in the rows between its two ids.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select, union

from spamfilterd.store.backend import Backend
from spamfilterd.store.schema import history, history_entries

TABLES = (history, history_entries)
LAST_ID = 2**63 - 1
_DELETE_NOTHING = history.delete().where(history.c.id == -1)
_NEWEST_ROWS = 20_000  # in which PostgreSQL looks first


class Summary(NamedTuple):
    """A row of `history`. The schema explains the fields."""

    id: int
    verdict: str
    action: str
    other: str
    recipients: str
    author: str
    subject: str
    senders: str
    queue_id: str
    domains: str
    is_outbound: bool
    size: int


class Filter(NamedTuple):
    """All of it must hold. Texts are spelled as in the columns, and an empty one fits any row."""

    first_id: int = 0
    end_id: int = LAST_ID  # is not included
    sender: str = ""
    recipient: str = ""
    subject: str = ""
    queue_id: str = ""
    action: str = ""
    verdict: str = ""
    other: str = ""  # ham or spam
    people: Collection[str] = ()  # one of them is a recipient


def add(
    backend: Backend, connection: Connection, summaries: Sequence[Summary], entries: Sequence[bytes]
) -> None:
    """Ids that are stored already are passed over, since a worker may send a batch twice."""
    if connection.dialect.name == "sqlite":  # it waits for other writers only if we write first
        connection.execute(_DELETE_NOTHING)
    numbers = [summary.id for summary in summaries]
    nearby = select(history.c.id).where(history.c.id.between(min(numbers), max(numbers)))
    seen = set(connection.scalars(nearby).all())
    new = {number: place for place, number in enumerate(numbers) if number not in seen}
    if new:
        backend.insert_many(connection, history, [summaries[place] for place in new.values()])
        rows = [(number, entries[place]) for number, place in new.items()]
        backend.insert_many(connection, history_entries, rows)


def find(connection: Connection, wanted: Filter, limit: int) -> list[bytes]:
    """The newest entries that fit, newest first."""
    number = history.c.id
    in_range = (number >= wanted.first_id, number < wanted.end_id)
    fitting = select(number).where(*in_range, *_conditions(wanted))
    if connection.dialect.name == "sqlite":
        return entries(connection, connection.scalars(_newest(fitting, number, limit)).all())
    # PostgreSQL reads a table faster in its own order, with several processes, than by its index.
    # That only pays if the newest rows do not fill the page. Adding 0 keeps it off the index.
    recent = _newest(select(history).where(*in_range), number, _NEWEST_ROWS).subquery()
    among_recent = select(recent.c.id).where(*_conditions(wanted, recent))
    found = connection.scalars(_newest(among_recent, recent.c.id, limit)).all()
    if len(found) < limit:
        found = connection.scalars(_newest(fitting, number + 0, limit)).all()
    return entries(connection, found)


def _newest(query: Any, number: ColumnElement[int], limit: int) -> Any:
    return query.order_by(number.desc()).limit(limit)


def _conditions(wanted: Filter, table: Any = history) -> list[ColumnElement[bool]]:
    """The cheapest come first."""
    columns = table.c
    conditions = [
        columns[name] == value
        for name in ("action", "verdict", "queue_id")
        if (value := getattr(wanted, name))
    ]
    if wanted.other:  # rspamd leaves no verdict on the mail that it passes
        conditions.append(columns.other.in_([wanted.other, *["none"] * (wanted.other == "ham")]))
    if wanted.people:
        conditions.append(or_(*(_has(columns.recipients, f" {one} ") for one in wanted.people)))
    if wanted.recipient:
        conditions.append(_has(columns.recipients, wanted.recipient))
    if wanted.subject:
        conditions.append(_has(columns.subject, wanted.subject))
    if wanted.sender:
        conditions.append(_has(columns.senders, wanted.sender))
    return conditions


def _has(column: ColumnElement[str], text: str) -> ColumnElement[bool]:
    # Not `contains`, for which SQLite would join the pattern anew for each row.
    escaped = text.replace("/", "//").replace("%", "/%").replace("_", "/_")
    return column.like(f"%{escaped}%", escape="/")


def entries(connection: Connection, numbers: Sequence[int]) -> list[bytes]:
    """Those that are stored, newest first."""
    query = select(history_entries.c.content).where(history_entries.c.id.in_(numbers))
    return list(connection.scalars(query.order_by(history_entries.c.id.desc())))


def next_id(connection: Connection, first_id: int) -> int | None:
    query = select(func.min(history.c.id)).where(history.c.id >= first_id)
    number: int | None = connection.scalar(query)
    return number


def tally(connection: Connection, first_id: int, end_id: int) -> Sequence[Any]:
    """The number of `messages` for each kind of row."""
    kind = [history.c[name] for name in ("domains", "is_outbound", "verdict", "action", "other")]
    query = select(*kind, func.count().label("messages")).group_by(*kind)
    return connection.execute(query.where(history.c.id >= first_id, history.c.id < end_id)).all()


def top_authors(connection: Connection, wanted: Filter, limit: int) -> Sequence[Any]:
    """Of inbound mail: those who sent the most messages or the most spam, `limit` of each.

    A row is an author, with the number of messages and of spam. They come in no order.
    """
    spam = func.count().filter(history.c.verdict == "spam")
    authors = (
        select(history.c.author, func.count().label("messages"), spam.label("spam"))
        .where(history.c.id >= wanted.first_id, ~history.c.is_outbound, *_conditions(wanted))
        .group_by(history.c.author)
        .cte()  # which both databases work out only once
    )
    tops = [
        select(authors).order_by(rank.desc(), authors.c.author).limit(limit).subquery().select()
        for rank in (authors.c.messages, authors.c.spam)
    ]
    return connection.execute(union(*tops)).all()


def total_size(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(history.c.size))) or 0)


def oldest(connection: Connection, count: int) -> Sequence[Any]:
    """Each one's id and size."""
    query = select(history.c.id, history.c.size).order_by(history.c.id).limit(count)
    return connection.execute(query).all()


def delete_through(connection: Connection, last_id: int) -> None:
    for table in TABLES:
        connection.execute(table.delete().where(table.c.id <= last_id))
