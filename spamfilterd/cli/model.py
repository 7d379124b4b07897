"""`spamfilter model`: see and choose the active model. Every host follows without a restart."""

from pathlib import Path

import click
import msgspec

from spamfilterd.admin import models
from spamfilterd.admin.access import open_store
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.settings.load import Settings


@click.group()
@settings_options
def model() -> None:
    """List the stored models, and choose the active one."""


@model.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per model.")
@with_settings
def list_models(settings: Settings, as_json: bool) -> None:
    """List the stored models. A star marks the active one."""
    with open_store(settings, note) as store:
        rows = models.listed(store)
    if not as_json:
        say(f"  {'number':>6} {'id':12} {'made':19} {'ham':>8} {'spam':>8} {'origin':8} gate")
    for row in rows:
        if as_json:
            click.echo(msgspec.json.encode(row))
            continue
        gate = "-" if not row.gate else "passed" if row.gate.passed else "refused"
        say(
            f"{'*' if row.active else ' '} {row.number:6} {row.id or 'not built':12} "
            f"{local_time(row.created)} {row.ham or 0:8,} {row.spam or 0:8,} "
            f"{row.origin:8} {gate}{', pinned' if row.pinned else ''}"
        )


@model.command()
@click.argument("name", metavar="MODEL")
@with_settings
def activate(settings: Settings, name: str) -> None:
    """Use MODEL without testing it, and keep it until `model resume`.

    MODEL is a number or id from `model list`, "starter", or a file from `train --output`.
    """
    with open_store(settings, note, create=Path(name).is_file()) as store:
        _say_pinned(models.activate(store, name))


@model.command()
@with_settings
def rollback(settings: Settings) -> None:
    """Go back to the model that was active before, and pin it."""
    with open_store(settings, note) as store:
        _say_pinned(models.rollback(store))


@model.command()
@with_settings
def resume(settings: Settings) -> None:
    """Unpin the active model, so that new ones go live when they pass the gate."""
    with open_store(settings, note) as store:
        was_pinned = models.resume(store)
    say("New models go live again when they pass the gate." if was_pinned else "None was pinned.")


@model.command()
@with_settings
def retrain(settings: Settings) -> None:
    """Fit a new model to the stored labels now, and use it unless it does worse."""
    with open_store(settings, note) as store:
        trained = models.retrain(store)
    say(trained.summary)
    if not trained.passed:
        raise click.exceptions.Exit(1)


def _say_pinned(number: int) -> None:
    name = f"Model {number}" if number else "The starter model"
    say(f"{name} is active, and pinned until `spamfilter model resume`.")
