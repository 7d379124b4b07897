"""The stored models, and which one is active. These functions work in the caller's transaction.

A model whose build is missing can be built again from its recipe. That one rule serves a host with
other features, a damaged file, and labels that were taken back. KEPT_MODELS bounds the history.
"""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.influence import Label, refit_due
from spamfilterd.model.file import (
    FEATURE_VERSION,
    FORMAT_VERSION,
    ModelError,
    dump_model,
    parse_model,
)
from spamfilterd.model.linear import Model
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store import ledger
from spamfilterd.store.database import State, read_state, update_state
from spamfilterd.store.schema import STARTER, builds, models

FLAVOUR = f"format {FORMAT_VERSION}, features {FEATURE_VERSION}"
KEPT_MODELS = 10

# A row of `models`, with the model_id, ham and spam of this host's build (None without one).
Recipe = Row[Any]

_RECIPES = select(models, builds.c.model_id, builds.c.ham, builds.c.spam).outerjoin(
    builds, (builds.c.number == models.c.number) & (builds.c.flavour == FLAVOUR)
)


def recipes(connection: Connection) -> list[Recipe]:
    return list(connection.execute(_RECIPES.order_by(models.c.number)))


def recipe(connection: Connection, number: int) -> Recipe:
    return connection.execute(_RECIPES.where(models.c.number == number)).one()


def find(connection: Connection, name: str) -> Recipe | None:
    """The model with this number or id, or "starter"."""
    for row in recipes(connection):
        if name.lower() in (str(row.number), row.model_id, "starter" * (row.number == STARTER)):
            return row
    return None


def judged_through(state: State, active: Recipe) -> int:
    """The last label that has been before the gate."""
    return int(max(active.fitted_through, state.tried_through))


def content(connection: Connection, number: int) -> bytes | None:
    mine = (builds.c.number == number) & (builds.c.flavour == FLAVOUR)
    found: bytes | None = connection.scalar(select(builds.c.content).where(mine))
    return found


def load(connection: Connection, number: int) -> Model | None:
    """The model, if it has a build that this host can use."""
    try:
        return parse_model(content(connection, number) or b"")
    except ModelError:
        return None


def add(connection: Connection, model: Model, **columns: Any) -> int:
    """Store a new model without activating it, and return its number."""
    state = read_state(connection)
    number: int = state.last_model + 1
    connection.execute(models.insert().values(number=number, created=time.time(), **columns))
    update_state(connection, last_model=number)
    put_build(connection, number, model)
    needed = (STARTER, state.active, recipe(connection, state.active).previous)
    for row in recipes(connection)[:-KEPT_MODELS]:
        if row.number not in needed:
            drop(connection, row.number)
    return number


def put_build(connection: Connection, number: int, model: Model) -> None:
    key = {"number": number, "flavour": FLAVOUR}
    connection.execute(builds.delete().filter_by(**key))
    figures = {"model_id": model.id, "ham": model.info.ham, "spam": model.info.spam}
    connection.execute(builds.insert().values(content=dump_model(model), **key, **figures))


def drop(connection: Connection, number: int) -> None:
    """Delete a model. If it was active, the one before it is."""
    previous = recipe(connection, number).previous
    fallback = STARTER if previous is None else previous
    connection.execute(builds.delete().filter_by(number=number))
    connection.execute(models.delete().filter_by(number=number))
    connection.execute(models.update().filter_by(previous=number).values(previous=fallback))
    circular = models.c.previous == models.c.number
    connection.execute(models.update().where(circular).values(previous=None))
    if read_state(connection).active == number:
        update_state(connection, active=fallback)


def activate(connection: Connection, number: int, pin: bool) -> None:
    if (active := read_state(connection).active) != number:
        connection.execute(models.update().filter_by(number=number).values(previous=active))
    update_state(connection, active=number, pinned=pin)


def predecessor(connection: Connection) -> Recipe:
    """The model that was active before the active one."""
    active = recipe(connection, read_state(connection).active)
    if active.previous is None and active.number == STARTER:
        raise SpamfilterError("no model was active before the starter")
    return recipe(connection, active.previous or STARTER)


def take_back(connection: Connection, labels: Sequence[Label], settings: LearningSettings) -> None:
    """Delete labels, with every build that may have been fitted to one of them."""
    if not labels:
        return
    ledger.delete(connection, labels)
    first, state = min(label.id for label in labels), read_state(connection)
    tainted = models.c.fitted_through >= first
    connection.execute(
        builds.delete().where(builds.c.number.in_(select(models.c.number).where(tainted)))
    )
    while (active := recipe(connection, read_state(connection).active)).fitted_through >= first:
        if _still_called_for(connection, active, settings, state.pinned):
            break
        drop(connection, active.number)
    tried = min(state.tried_through, first - 1)
    update_state(connection, epoch=state.epoch + 1, tried_through=tried)


def _still_called_for(
    connection: Connection, model: Recipe, settings: LearningSettings, pinned: bool
) -> bool:
    """Whether a store that never had the deleted labels would have replaced the model before."""
    before = recipe(connection, model.previous or STARTER)
    labels = ledger.standing(connection, through=model.fitted_through)
    if before.fitted_through >= model.fitted_through:  # chosen for its options, or by hand
        return bool(labels)
    if model.origin == "refit" and not pinned:
        return refit_due(labels, before.fitted_through, settings, model.created)
    return any(label.id > before.fitted_through for label in labels)
