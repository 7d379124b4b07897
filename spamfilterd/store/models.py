"""The stored models, and which one is active. These functions work in the caller's transaction.

A model whose build is missing can be built again from its recipe. That one rule serves a host with
other features, a damaged file, and labels that were taken back. KEPT_MODELS bounds the history.
"""

import time
from typing import Any

from sqlalchemy import Connection, Row, case, select

from spamfilterd.model.file import (
    FEATURE_VERSION,
    FORMAT_VERSION,
    ModelError,
    dump_model,
    parse_model,
)
from spamfilterd.model.linear import Model
from spamfilterd.store.database import StoreState, read_state, update_state
from spamfilterd.store.schema import STARTER, builds, models

FLAVOUR = f"format {FORMAT_VERSION}, features {FEATURE_VERSION}"  # of the builds that we write
KEPT_MODELS = 10

# A row of `models`, with the model_id, ham and spam of this host's build (None without one).
Recipe = Row[Any]

# Every release reads the files of those before it. Of several builds, we take the latest flavour.
_READABLE = [
    f"format {file_format}, features {features}"
    for file_format in range(1, FORMAT_VERSION + 1)
    for features in range(1, FEATURE_VERSION + 1)
]
_OTHER = builds.alias("other")
_BEST_FLAVOUR = (
    select(_OTHER.c.flavour)
    .where(_OTHER.c.number == models.c.number, _OTHER.c.flavour.in_(_READABLE))
    .order_by(case({name: -rank for rank, name in enumerate(_READABLE)}, value=_OTHER.c.flavour))
    .limit(1)
    .correlate(models)
    .scalar_subquery()
)
_WITH_BUILDS = models.outerjoin(
    builds, (builds.c.number == models.c.number) & (builds.c.flavour == _BEST_FLAVOUR)
)
_RECIPES = select(models, builds.c.model_id, builds.c.ham, builds.c.spam).select_from(_WITH_BUILDS)


def recipes(connection: Connection) -> list[Recipe]:
    return list(connection.execute(_RECIPES.order_by(models.c.number)))


def recipe(connection: Connection, number: int) -> Recipe:
    return connection.execute(_RECIPES.where(models.c.number == number)).one()


def find(connection: Connection, number: int) -> Recipe | None:
    return connection.execute(_RECIPES.where(models.c.number == number)).one_or_none()


def judged_through(state: StoreState, active: Recipe) -> int:
    """The last label that has been before the gate."""
    return int(max(active.fitted_through, state.tried_through))


def content(connection: Connection, number: int) -> bytes | None:
    query = select(builds.c.content).select_from(_WITH_BUILDS).where(models.c.number == number)
    found: bytes | None = connection.scalar(query)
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


def delete_builds_since(connection: Connection, label: int) -> None:
    """Delete every build that may have been fitted to this label or a later one."""
    tainted = select(models.c.number).where(models.c.fitted_through >= label)
    connection.execute(builds.delete().where(builds.c.number.in_(tainted)))
