"""Searching the history, and one message's reasons."""

import time

from flask import Blueprint, abort

from spamfilterd.admin import history, reasons
from spamfilterd.admin.quarantine import copies
from spamfilterd.console.pages import PAGE_ROWS, actor, argument, page, store

AGES = {"1h": 3600, "24h": 86400, "7d": 7 * 86400}

pages = Blueprint("history", __name__)


@pages.get("/history")
def search() -> str:
    names = ("sender", "recipient", "subject", "queue_id", "action")
    typed = {name: argument(name) for name in names}
    age = AGES.get(argument("age"))
    query = history.Query(**typed, since=age and time.time() - age)  # type: ignore[arg-type]
    found = history.search(store(), query, _own_addresses(), argument("before"), PAGE_ROWS)
    typed["age"] = argument("age")
    given = {name: text for name, text in typed.items() if text}
    return page("history", found=found, typed=typed, given=given, before=argument("before"))


@pages.get("/history/<id>")
def show(id: str) -> str:
    if not (entry := history.entry(store(), id, _own_addresses())):
        abort(404)
    kept = copies.named(store(), actor(), entry.id)
    return page("entry", entry=entry, kept=kept, reasons=reasons)


def _own_addresses() -> list[str] | None:
    return None if (user := actor().user) is None else [user]
