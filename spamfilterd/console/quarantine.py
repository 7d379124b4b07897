"""Held mail: the list, one copy as text, and what can be done with copies."""

from collections.abc import Callable

from flask import Blueprint, Response, abort, request
from werkzeug import Response as AnyResponse

from spamfilterd.admin import history, reasons
from spamfilterd.admin.actors import NotFound
from spamfilterd.admin.quarantine import copies, releasing
from spamfilterd.admin.quarantine.copies import HeldCopy
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.console.pages import (
    PAGE_ROWS,
    actor,
    argument,
    explained,
    go_back,
    page,
    page_number,
    store,
    tell,
    telling_of_failure,
)
from spamfilterd.mail.headers import split_headers
from spamfilterd.mail.message import read_message
from spamfilterd.store.backend import StoreError
from spamfilterd.store.quarantine import HELD, REJECTED, RELEASED, UNCONFIRMED

TABS = {"held": (HELD, UNCONFIRMED), "rejected": (REJECTED,), "released": (RELEASED,)}
MAX_HEADER_BYTES = 32 << 10

pages = Blueprint("quarantine", __name__)


@pages.get("/quarantine")
def listing() -> str:
    tab, number = argument("tab") if argument("tab") in TABS else "held", page_number()
    recipient = argument("recipient") if actor().is_admin else ""
    found = copies.listed(store(), actor(), TABS[tab], recipient, PAGE_ROWS + 1, number * PAGE_ROWS)
    counts = copies.counts(store(), actor(), recipient)
    return page(
        "quarantine",
        tab=tab,
        tabs={name: sum(counts[state] for state in states) for name, states in TABS.items()},
        copies=found[:PAGE_ROWS],
        recipient=recipient,
        number=number,
        has_more=len(found) > PAGE_ROWS,
        obstacle=releasing.obstacle,
    )


@pages.get("/quarantine/<id>")
def show(id: str) -> str:
    copy = copies.one(store(), actor(), id)
    raw = copies.content(store(), copy)
    own = None if actor().is_admin else [copy.owner]
    return page(
        "copy",
        copy=copy,
        message=read_message(raw),
        header=raw[: min(split_headers(raw)[1], MAX_HEADER_BYTES)].decode(errors="replace"),
        entry=history.entry(store(), copy.details.history_id, own),
        obstacle=releasing.obstacle(actor(), copy),
        reasons=reasons,
    )


@pages.get("/quarantine/<id>/download")
def download(id: str) -> Response:
    """For admins alone: the file has met no virus scanner."""
    copy = copies.one(store(), actor(), id)
    disposition = {"Content-Disposition": f'attachment; filename="{copy.id}.eml"'}
    content = copies.content(store(), copy)
    return Response(content, headers=disposition, mimetype="application/octet-stream")


@pages.post("/quarantine")
def act() -> AnyResponse:
    """A row's own button names its copy after the deed. The others act on the ticked rows."""
    deed, _, own_id = request.form.get("do", "").partition(":")
    if deed not in _DEEDS:
        abort(400, "The form names no action.")
    ids = [own_id] if own_id else list(dict.fromkeys(request.form.getlist("id")))[:PAGE_ROWS]
    chosen = [copies.one(store(), actor(), name) for name in ids]
    outcomes, problems = [], []
    for copy in chosen:
        try:
            outcomes.append(_DEEDS[deed](copy))
        except (NotFound, StoreError):
            raise
        except SpamfilterError as error:
            problems.append(explained(error))
    if outcomes:
        verb = "deleted" if deed == "delete" else "released" if "release" in deed else "taught"
        tell(outcomes[0] if len(outcomes) == 1 else f"{len(outcomes)} messages were {verb}")
    if problems:
        tell(problems[0] + f" ({len(problems)} failed)" * (len(problems) > 1), "problem")
    if not chosen:
        tell("Tick at least one message first", "problem")
    return go_back("quarantine.listing")


def _release(copy: HeldCopy, again: bool = False) -> str:
    releasing.release(store(), actor(), copy, again)
    outcome = f"Released to {copy.recipient}."
    if request.form.get("learn"):
        with telling_of_failure():
            outcome += " " + releasing.teach(store(), actor(), copy, spam=False)
    if request.form.get("allow"):
        with telling_of_failure():
            outcome += " " + releasing.allow_sender(store(), actor(), copy)
    return outcome


def _delete(copy: HeldCopy) -> str:
    copies.delete(store(), actor(), copy)
    return "Deleted."


_DEEDS: dict[str, Callable[[HeldCopy], str]] = {
    "release": _release,
    "release-again": lambda copy: _release(copy, again=True),
    "delete": _delete,
    "spam": lambda copy: releasing.teach(store(), actor(), copy, spam=True),
    "ham": lambda copy: releasing.teach(store(), actor(), copy, spam=False),
}
