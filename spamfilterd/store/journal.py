"""Who changed what. Each query runs in the caller's transaction, and its errors pass through."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection, select

from spamfilterd.base.text import printable
from spamfilterd.store.schema import journal

KEEP_DAYS = 400


class Change(NamedTuple):
    time: float
    actor: str
    deed: str


def add(connection: Connection, actor: str, deed: str) -> None:
    change = Change(time.time(), actor, printable(deed))
    connection.execute(journal.insert(), {"id": secrets.token_hex(8), **change._asdict()})


def newest(connection: Connection, limit: int, skip: int = 0) -> list[Change]:
    query = select(journal.c.time, journal.c.actor, journal.c.deed).order_by(journal.c.time.desc())
    return [Change._make(row) for row in connection.execute(query.limit(limit).offset(skip))]


def expire(connection: Connection) -> None:
    connection.execute(journal.delete().where(journal.c.time < time.time() - KEEP_DAYS * 86400))
