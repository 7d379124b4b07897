"""`spamfilter ledger`: see who taught what, take labels back, and copy the store."""

import re
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec
from sqlalchemy import ColumnElement

from spamfilterd.admin.access import open_session
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.learning.influence import Label
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import Settings
from spamfilterd.store import hosts, models, transfer
from spamfilterd.store.database import Database, store_exists
from spamfilterd.store.ledger import contents, events
from spamfilterd.store.schema import labels

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except ValueError:
        raise click.BadParameter(
            "give an age, as 30m, 2h or 7d, or a time, as 2031-05-17 14:30"
        ) from None


def _selecting(command: Callable[..., Any]) -> Callable[..., Any]:
    since = "Labels given since then: an age (30m, 2h, 7d) or a local time (2031-05-17 14:30)."
    for option in (
        click.option("--train", is_flag=True, help="Labels that came from `spamfilter train`."),
        click.option("--since", metavar="WHEN", callback=_moment, help=since),
        click.option("--user", metavar="NAME", help="This user's labels."),
    ):
        command = option(command)
    return command


def _selection(user: str | None, since: float | None, train: bool) -> list[ColumnElement[bool]]:
    conditions: list[ColumnElement[bool]] = [labels.c.bulk] if train else []
    if user is not None:
        if not user.strip():  # an unset shell variable must not select the admin's labels
            raise SpamfilterError("--user is empty")
        conditions.append(labels.c.teacher == user.strip().lower())
    if since is not None:
        conditions.append(labels.c.taught >= since)
    return conditions


def _teacher(label: Label) -> str:
    return label.teacher or ("(train)" if label.bulk else "(admin)")


@click.group()
@settings_options
def ledger() -> None:
    """See and undo labels; back up, restore or move the store."""


@ledger.command("list")
@_selecting
@click.option("--limit", type=click.IntRange(1), default=50, help="Show the newest N (50).")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per label.")
@with_settings
def list_labels(settings: Settings, limit: int, as_json: bool, **selection: Any) -> None:
    """List labels, oldest first, with who gave them and when."""
    with open_session(settings, note) as session, session.database.read() as connection:
        shown = events(connection, *_selection(**selection))[-limit:]
        mail = contents(connection, [label.fingerprint for label in shown])
        subjects = {key: read_message(raw).subject for key, raw in mail}
    for label in shown:
        kind, subject = "spam" if label.spam else "ham", subjects[label.fingerprint]
        if as_json:
            row = {"time": label.taught, "label": kind, "user": _teacher(label), "subject": subject}
            click.echo(msgspec.json.encode({**row, "message": label.fingerprint}))
        else:
            say(f"{local_time(label.taught)} {kind:4} {_teacher(label)}  {subject[:70]}")


@ledger.command()
@_selecting
@with_settings
def users(settings: Settings, **selection: Any) -> None:
    """Count the labels that each user has given."""
    with open_session(settings, note) as session, session.database.read() as connection:
        given = events(connection, *_selection(**selection))
    counts = Counter((_teacher(label), label.spam) for label in given)
    latest = {_teacher(label): label.taught for label in given}
    say(f"{'ham':>8} {'spam':>8}  {'latest':19}  user")
    for name, _ in Counter(map(_teacher, given)).most_common():
        say(f"{counts[name, False]:8,} {counts[name, True]:8,}  {local_time(latest[name])}  {name}")


@ledger.command()
@_selecting
@click.option("--dry-run", is_flag=True, help="Only count the labels.")
@with_settings
def undo(settings: Settings, dry_run: bool, **selection: Any) -> None:
    """Erase the labels that match all the options, from the store and from the model.

    Where a message had an earlier label, that one stands again.
    """
    conditions = _selection(**selection)
    if not conditions:
        raise SpamfilterError("say which labels to undo, with --user, --since or --train")
    with open_session(settings, note) as session:
        with session.database.read() if dry_run else session.database.write() as connection:
            doomed = events(connection, *conditions)
            if not dry_run:
                models.take_back(connection, doomed, session.settings.learning)
        spam = sum(label.spam for label in doomed)
        deed = "Would undo" if dry_run else "Undid"
        say(f"{deed} {len(doomed) - spam:,} ham and {spam:,} spam labels.")
        if doomed and not dry_run:
            session.settle()
            session.database.scrub()


@ledger.command()
@click.argument("file", type=_FILE)
@with_settings
def backup(settings: Settings, file: Path) -> None:
    """Write the ledger and the models to FILE. It holds mail, so only you can read it."""
    with open_session(settings, note) as session:
        transfer.back_up(session.database, file)
    say(f"Wrote {file}")


@ledger.command()
@click.argument("file", type=_FILE)
@with_settings
def restore(settings: Settings, file: Path) -> None:
    """Replace the ledger and the models with the backup in FILE."""
    with open_session(settings, note, create=file.is_file()) as session:
        transfer.restore(session.database, file, session.daemon_runs())
        session.settle()
    say(f"Restored {file}")


@ledger.command()
@click.argument("url", required=False)
@with_settings
def move(settings: Settings, url: str | None) -> None:
    """Copy this host's SQLite store, whole, into an unused PostgreSQL database.

    URL defaults to the `store` setting. The SQLite file stays, but takes no more labels.
    """
    local = msgspec.structs.replace(settings, store=None)
    shared = msgspec.structs.replace(settings, store=url or settings.store)
    if not shared.store:
        raise SpamfilterError("give the URL of the PostgreSQL database, or set `store`")
    if not store_exists(local):
        raise SpamfilterError(f"there is no SQLite store in {settings.state_dir}")
    with Database.open(local) as source, Database.open(shared) as target:
        transfer.move(source, target)
    say(f"Copied {source.name} to {target.name}")
    say(f'With store = "{target.name}" in the settings, run `spamfilter reload`.')


@ledger.command("retire-host")
@click.argument("name")
@with_settings
def retire_host(settings: Settings, name: str) -> None:
    """Take a host that is gone for good off the list, so that it no longer counts as behind."""
    with open_session(settings, note) as session, session.database.aside() as connection:
        if not hosts.retire(connection, name):
            raise SpamfilterError(f"no host is called {name}: see `spamfilter status`")
    say(f"Retired {name}")
