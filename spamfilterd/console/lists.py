"""The allow and block lists that are kept in the store."""

from flask import Blueprint, request
from werkzeug import Response

from spamfilterd.admin import lists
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

pages = Blueprint("lists", __name__)


@pages.get("/lists")
def listing() -> str:
    wanted, number = argument("find").lower(), page_number()
    found = [one for one in lists.entries(store(), actor()) if wanted in f"{one.entry} {one.owner}"]
    found = sorted(found, key=lambda one: -one.made)[number * PAGE_ROWS :]
    has_more = len(found) > PAGE_ROWS
    return page("lists", entries=found[:PAGE_ROWS], find=wanted, number=number, has_more=has_more)


@pages.post("/lists")
def add() -> Response:
    form = request.form
    with telling_of_failure():
        added = lists.add(
            store(),
            actor(),
            form.get("entry", ""),
            blocked=form["list"] == "block",
            owner=form.get("owner", ""),
            unverified=bool(form.get("unverified")),
        )
        tell(lists.effect(added))
    return go_back("lists.listing")


@pages.post("/lists/remove")
def remove() -> Response:
    lists.remove(store(), actor(), request.form["entry"], request.form.get("owner", ""))
    tell(f"The entry {request.form['entry']} was removed")
    return go_back("lists.listing")
