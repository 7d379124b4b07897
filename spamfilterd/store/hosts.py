"""The hosts that share a store. Ages are by the database's clock, so hosts' clocks may differ."""

import socket
from pathlib import Path

import msgspec
from sqlalchemy import Connection, Double, cast, extract, func, select

from spamfilterd import __version__
from spamfilterd.store.schema import hosts

BEHIND_SECONDS = 60.0
FORGOTTEN_SECONDS = 7 * 86400.0

_NOW = select(cast(extract("epoch", func.now()), Double))


class Host(msgspec.Struct, frozen=True):
    name: str
    state_dir: str
    version: str
    model: str
    last_contact_seconds: float
    behind: bool


def check_in(connection: Connection, state_dir: Path, model_id: str, lag: float) -> None:
    """Say that this host is alive, and that it was up to date `lag` seconds ago."""
    now = connection.execute(_NOW).scalar_one()
    key = {"name": socket.gethostname(), "state_dir": str(state_dir)}
    values = {"version": __version__, "model_id": model_id, "contact": now, "synced": now - lag}
    if not connection.execute(hosts.update().filter_by(**key).values(values)).rowcount:
        connection.execute(hosts.insert().values(**key, **values))
    connection.execute(hosts.delete().where(hosts.c.contact < now - FORGOTTEN_SECONDS))


def listed(connection: Connection) -> list[Host]:
    now = connection.execute(_NOW).scalar_one()
    rows = connection.execute(select(hosts).order_by(hosts.c.name, hosts.c.state_dir))
    return [
        Host(name, folder, version, model, max(now - contact, 0.0), now - synced > BEHIND_SECONDS)
        for name, folder, version, model, contact, synced in rows
    ]


def retire(connection: Connection, name: str) -> bool:
    return bool(connection.execute(hosts.delete().filter_by(name=name)).rowcount)
