"""`spamfilter model`: see and choose the active model. Every host follows without a restart."""

from pathlib import Path

import click
import msgspec

from spamfilterd.admin.access import Session, open_session
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.model.file import load_model, starter_path
from spamfilterd.settings.load import Settings
from spamfilterd.store import models
from spamfilterd.store.database import read_state, update_state
from spamfilterd.store.schema import STARTER


@click.group()
@settings_options
def model() -> None:
    """List the stored models, and choose the active one."""


@model.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per model.")
@with_settings
def list_models(settings: Settings, as_json: bool) -> None:
    """List the stored models. A star marks the active one."""
    with open_session(settings, note) as session, session.database.read() as connection:
        state, recipes = read_state(connection), models.recipes(connection)
    starter = load_model(starter_path())
    if not as_json:
        say(f"  {'number':>6} {'id':12} {'made':19} {'ham':>8} {'spam':>8} {'origin':8} gate")
    for recipe in recipes:
        active = recipe.number == state.active
        row = {
            "number": recipe.number,
            "id": recipe.model_id,
            "created": recipe.created,
            "ham": recipe.ham,
            "spam": recipe.spam,
            "origin": recipe.origin,
            "gate": msgspec.json.decode(recipe.gate or "null"),
            "active": active,
            "pinned": active and state.pinned,
        }
        if recipe.number == STARTER:
            info = starter.info
            row.update(id=starter.id, created=info.created, ham=info.ham, spam=info.spam)
        if as_json:
            click.echo(msgspec.json.encode(row))
            continue
        gate = "-" if not row["gate"] else "passed" if row["gate"]["passed"] else "refused"
        say(
            f"{'*' if active else ' '} {recipe.number:6} {row['id'] or 'not built':12} "
            f"{local_time(row['created'])} {row['ham'] or 0:8,} {row['spam'] or 0:8,} "
            f"{recipe.origin:8} {gate}{', pinned' if row['pinned'] else ''}"
        )


@model.command()
@click.argument("name", metavar="MODEL")
@with_settings
def activate(settings: Settings, name: str) -> None:
    """Use MODEL, past the gate, and pin it.

    MODEL is a number or id from `model list`, "starter", or a file from `train --output`.
    """
    with open_session(settings, note, create=Path(name).is_file()) as session:
        with session.database.read() as connection:
            recipe = models.find(connection, name)
        if recipe:
            number = recipe.number
        elif Path(name).is_file():
            loaded = load_model(Path(name))
            with session.database.write() as connection:
                number = models.add(connection, loaded, origin="file")
        elif name == load_model(starter_path()).id:
            number = STARTER
        else:
            raise SpamfilterError(
                f"{name} is neither a file nor a model in `spamfilter model list`"
            )
        _pin(session, number, going_back=False)


@model.command()
@with_settings
def rollback(settings: Settings) -> None:
    """Go back to the model that was active before, and pin it."""
    with open_session(settings, note) as session:
        with session.database.read() as connection:
            number = models.predecessor(connection).number
        _pin(session, number, going_back=True)


@model.command()
@with_settings
def resume(settings: Settings) -> None:
    """Unpin the active model, so that new ones go live when they pass the gate."""
    with open_session(settings, note) as session:
        with session.database.write() as connection:
            was_pinned = read_state(connection).pinned
            update_state(connection, pinned=False, **({"tried_through": 0} if was_pinned else {}))
        session.publish()
    say("New models go live again when they pass the gate." if was_pinned else "None was pinned.")


@model.command()
@with_settings
def retrain(settings: Settings) -> None:
    """Refit the base model from the ledger now, and put it to the gate."""
    with open_session(settings, note) as session:
        with session.refitter() as refitter:
            trained = refitter.refit("train")
        session.publish()
    say(trained.summary)
    if not trained.passed:
        raise click.exceptions.Exit(1)


def _pin(session: Session, number: int, going_back: bool) -> None:
    session.ensure_built(number)
    with session.database.write() as connection:
        if not models.find(connection, str(number)):
            raise SpamfilterError(f"model {number} is gone: its labels were taken back")
        if going_back:  # leave its own predecessor alone, so that the next rollback goes further
            update_state(connection, active=number, pinned=True)
        else:
            models.activate(connection, number, pin=True)
    session.publish()
    name = "The starter model" if number == STARTER else f"Model {number}"
    say(f"{name} is active, and pinned until `spamfilter model resume`.")
