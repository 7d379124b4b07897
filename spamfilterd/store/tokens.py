"""Random tokens, each good for one purpose and one holder until it expires.

Each query runs in the caller's transaction, and its errors pass through.
"""

import hashlib
import secrets
import time
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from spamfilterd.store.schema import tokens

Purpose = Literal["pass", "link", "session"]


def issue(connection: Connection, purpose: Purpose, holder: str, seconds: float) -> str:
    token, expires = secrets.token_urlsafe(32), time.time() + seconds
    row = {"hash": _hashed(token), "purpose": purpose, "holder": holder, "expires": expires}
    connection.execute(tokens.insert(), row)
    return token


def holder(connection: Connection, purpose: Purpose, token: str) -> str | None:
    found: str | None = connection.scalar(select(tokens.c.holder).where(_is_valid(purpose, token)))
    return found


def spend(connection: Connection, purpose: Purpose, token: str) -> str | None:
    """Its holder, for the first caller alone."""
    spending = tokens.delete().where(_is_valid(purpose, token)).returning(tokens.c.holder)
    found: str | None = connection.scalar(spending)
    return found


def revoke(connection: Connection, holder: str) -> int:
    """End all of a holder's links and sessions, and return how many there were."""
    theirs = tokens.delete().where(tokens.c.holder == holder, tokens.c.purpose != "pass")
    return connection.execute(theirs).rowcount


def expire(connection: Connection) -> None:
    connection.execute(tokens.delete().where(tokens.c.expires < time.time()))


def _is_valid(purpose: Purpose, token: str) -> ColumnElement[bool]:
    is_ours = (tokens.c.hash == _hashed(token)) & (tokens.c.purpose == purpose)
    return is_ours & (tokens.c.expires > time.time())


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
