"""Who taught what, taking that back, and the choice of model."""

from flask import Blueprint, abort, request
from werkzeug import Response

from spamfilterd.admin import labels, models
from spamfilterd.admin.actors import note_change
from spamfilterd.console import health
from spamfilterd.console.pages import (
    PAGE_ROWS,
    actor,
    argument,
    go_back,
    page,
    page_number,
    store,
    tell,
    telling_of_failure,
)
from spamfilterd.store.ledger import Selection

MAX_TEACHERS = 12

pages = Blueprint("learning", __name__)


@pages.get("/labels")
def list_labels() -> str:
    teacher, number = actor().user or argument("teacher"), page_number()
    selection = _taught_by(teacher) if teacher else Selection(bulk=False)
    found = labels.newest(store(), selection, PAGE_ROWS + 1, skip=number * PAGE_ROWS)[::-1]
    return page(
        "labels",
        labels=found[:PAGE_ROWS],
        teacher=teacher,
        tallies=labels.tallies(store(), Selection())[:MAX_TEACHERS] if actor().is_admin else [],
        number=number,
        has_more=len(found) > PAGE_ROWS,
    )


@pages.post("/labels/undo")
def undo() -> Response:
    teacher = actor().user or request.form["teacher"]
    selection = _taught_by(teacher)
    if not (actor().is_admin and request.form.get("all")):
        selection = selection._replace(fingerprints=[ascii(request.form["message"])[1:-1]])
    with telling_of_failure():
        if not (undone := labels.undo(store(), selection, wait=False)):
            abort(404)
        count = f"{len(undone):,} label{'s' * (len(undone) > 1)}"
        note_change(store(), actor(), f"took back {count} by {teacher}")
        tell(f"Took back {count}")
    return go_back("learning.list_labels")


@pages.get("/models")
def list_models() -> str:
    return page(
        "models",
        models=models.listed(store())[::-1][:PAGE_ROWS],
        status=health.current_status(store()),
        scores=health.score_chart(store()),
        corrections=health.label_chart(store()),
    )


@pages.post("/models")
def choose_model() -> Response:
    deed = request.form["do"]
    with telling_of_failure():
        if deed == "rollback":
            done = f"went back to model {models.rollback(store())}, and pinned it"
        elif deed == "resume":
            models.resume(store())
            done = "unpinned the model, so that new ones go live when they pass the gate"
        elif deed in (str(model.number) for model in models.listed(store())):  # never a file
            done = f"activated model {models.activate(store(), deed)}, and pinned it"
        else:
            abort(404)
        note_change(store(), actor(), done)
        tell(f"You {done}")
    return go_back("learning.list_models")


def _taught_by(name: str) -> Selection:
    """`name` is as the lists show it."""
    if not name.isprintable():
        abort(404)
    unnamed = {"(admin)": Selection("", bulk=False), "(train)": Selection("", bulk=True)}
    return unnamed.get(name) or labels.select(name)
