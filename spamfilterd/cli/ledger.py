"""`spamfilter ledger`: see who taught what, take labels back, and copy the store."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from spamfilterd.admin import labels, storage
from spamfilterd.admin.access import open_store
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.moments import moment
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.settings.load import Settings

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_NONE_FITS = "No label fits. `spamfilter ledger users` lists everybody who has given one."


def _selecting(command: Callable[..., Any]) -> Callable[..., Any]:
    since = "Labels given since then: an age (30m, 2h, 7d) or a local time (2031-05-17 14:30)."
    for option in (
        click.option("--train", is_flag=True, help="Labels that came from `spamfilter train`."),
        click.option("--since", metavar="WHEN", callback=moment, help=since),
        click.option("--user", metavar="NAME", help="This user's labels."),
    ):
        command = option(command)
    return command


@click.group()
@settings_options
def ledger() -> None:
    """See and undo labels; back up, restore or move the store."""


@ledger.command("list")
@_selecting
@click.option("--limit", type=click.IntRange(1), default=50, help="Show the newest N (50).")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per label.")
@with_settings
def list_labels(settings: Settings, limit: int, as_json: bool, **options: Any) -> None:
    """List labels, oldest first, with who gave them and when."""
    selection = labels.select(**options)
    with open_store(settings, note) as store:
        shown = labels.newest(store, selection, limit)
    for row in shown:
        if as_json:
            click.echo(msgspec.json.encode(row._asdict()))
        else:
            given = f"{local_time(row.time)} {row.label:4} {row.user}"
            say(f"{given}  {row.subject[:70]}  (label {row.number})")
    if not shown:
        note(_NONE_FITS)


@ledger.command()
@_selecting
@with_settings
def users(settings: Settings, **options: Any) -> None:
    """Count the labels that each user has given."""
    selection = labels.select(**options)
    with open_store(settings, note) as store:
        tallies = labels.tallies(store, selection)
    say(f"{'ham':>8} {'spam':>8}  {'latest':19}  user")
    for tally in tallies:
        say(f"{tally.ham:8,} {tally.spam:8,}  {local_time(tally.latest)}  {tally.user}")


@ledger.command()
@_selecting
@click.option("--dry-run", is_flag=True, help="Only count the labels.")
@with_settings
def undo(settings: Settings, dry_run: bool, **options: Any) -> None:
    """Erase the labels that match all the options, from the store and from the model.

    Where a message had an earlier label, that one stands again.
    """
    selection = labels.select(**options)
    if selection == labels.select():
        raise SpamfilterError("say which labels to undo, with --user, --since or --train")
    with open_store(settings, note) as store:
        undone = labels.undo(store, selection, dry_run)
    spam = sum(label.spam for label in undone)
    deed = "Would undo" if dry_run else "Undid"
    say(f"{deed} {len(undone) - spam:,} ham and {spam:,} spam labels.")
    if not undone:
        note(_NONE_FITS)


@ledger.command()
@click.argument("file", type=_FILE)
@click.option("--with-history", is_flag=True, help="Also write the history of all mail.")
@with_settings
def backup(settings: Settings, file: Path, with_history: bool) -> None:
    """Write the store to FILE, without held mail.

    The file holds the labelled mail, so only you can read it.
    """
    with open_store(settings, note) as store:
        storage.back_up(store, file, with_history)
    say(f"Wrote {file}")
    note("It holds the history." if with_history else "It holds no history: see --with-history.")


@ledger.command()
@click.argument("file", type=_FILE)
@with_settings
def restore(settings: Settings, file: Path) -> None:
    """Replace the store with the backup in FILE. Held mail stays as it is."""
    with open_store(settings, note, create=file.is_file()) as store:
        had_history = storage.restore(store, file)
    say(f"Restored {file}")
    note("Its history was restored too." if had_history else "It held no history to restore.")


@ledger.command()
@click.argument("url", required=False)
@with_settings
def move(settings: Settings, url: str | None) -> None:
    """Copy this host's SQLite store, whole, into an unused PostgreSQL database.

    URL defaults to the `store` setting. The SQLite file stays, but takes no more labels.
    """
    source, target = storage.move_to_postgresql(settings, url)
    say(f"Copied {source} to {target}")
    say(f'With store = "{target}" in the settings, run `spamfilter reload`.')


@ledger.command("retire-host")
@click.argument("name")
@with_settings
def retire_host(settings: Settings, name: str) -> None:
    """Take a host that is gone for good off the list, so that it no longer counts as behind."""
    with open_store(settings, note) as store:
        storage.retire_host(store, name)
    say(f"Retired {name}")
