"""Seeing the stored models, and choosing the active one. Raises SpamfilterError.

Each change returns once this host scores with it. The other hosts follow without a restart.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.gate import Judgement
from spamfilterd.model.file import load_model, starter_path
from spamfilterd.store import models
from spamfilterd.store.database import read_state, update_state
from spamfilterd.store.schema import STARTER

if TYPE_CHECKING:
    from spamfilterd.learning.refitting import Trained


class ListedModel(msgspec.Struct):
    """The id and the counts are None for a model that has no build here."""

    number: int
    id: str | None
    created: float
    ham: int | None
    spam: int | None
    origin: str
    gate: Judgement | None
    active: bool
    pinned: bool


def listed(store: OpenStore) -> list[ListedModel]:
    with store.database.read() as connection:
        state, recipes = read_state(connection), models.recipes(connection)
    rows = [
        ListedModel(
            recipe.number,
            recipe.model_id,
            recipe.created,
            recipe.ham,
            recipe.spam,
            recipe.origin,
            msgspec.json.decode(recipe.gate, type=Judgement) if recipe.gate else None,
            active=recipe.number == state.active,
            pinned=recipe.number == state.active and state.pinned,
        )
        for recipe in recipes
    ]
    starter, row = load_model(starter_path()), rows[0]
    row.id, row.created = starter.id, starter.info.created
    row.ham, row.spam = starter.info.ham, starter.info.spam
    return rows


def activate(store: OpenStore, name: str) -> int:
    """Use and pin the model with this number or id, "starter", or a file. Returns its number."""
    if not name.strip():
        raise SpamfilterError("the model's name is empty: see `spamfilter model list`")
    number = _find(store, name.strip().lower())
    if number is None:
        if not Path(name).is_file():
            raise SpamfilterError(
                f"{name} is neither a file nor a model in `spamfilter model list`"
            )
        model = load_model(Path(name))
        with store.database.write() as connection:
            number = models.add(connection, model, origin="file")
    _pin(store, number, going_back=False)
    return number


def rollback(store: OpenStore) -> int:
    """Go back to the model that was active before, and pin it. Returns its number."""
    with store.database.read() as connection:
        active = models.recipe(connection, read_state(connection).active)
    if active.previous is None and active.number == STARTER:
        raise SpamfilterError("no model was active before the starter")
    number: int = active.previous or STARTER
    _pin(store, number, going_back=True)
    return number


def resume(store: OpenStore) -> bool:
    """Unpin the active model. False if it was not pinned."""
    with store.database.write() as connection:
        was_pinned: bool = read_state(connection).pinned
        if was_pinned:  # candidates that came meanwhile deserve another try
            update_state(connection, pinned=False, tried_through=0)
    store.publish()
    return was_pinned


def retrain(store: OpenStore) -> "Trained":
    """Refit the model from the ledger now, and put it to the gate."""
    with store.refitter() as refitter:
        trained = refitter.refit("train")
    store.publish()
    return trained


def _find(store: OpenStore, name: str) -> int | None:
    if name == "starter":
        return STARTER
    return next((row.number for row in listed(store) if name in (str(row.number), row.id)), None)


def _pin(store: OpenStore, number: int, going_back: bool) -> None:
    store.ensure_built(number)
    with store.database.write() as connection:
        if not models.find(connection, number):
            raise SpamfilterError(f"model {number} is gone: its labels were taken back")
        if going_back:  # leave its own predecessor alone, so that the next rollback goes further
            update_state(connection, active=number, pinned=True)
        else:
            models.activate(connection, number, pin=True)
    store.publish()
