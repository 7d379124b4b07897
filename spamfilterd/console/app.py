"""The web application, and what holds for all of its pages.

Every page needs a session unless it is listed in PUBLIC, and an admin's unless it is listed in
FOR_USERS. Every POST needs the CSRF token. No page runs a script or loads from another host.
"""

import hmac
import logging
import secrets

from flask import Flask, Response, abort, g, request
from werkzeug.exceptions import HTTPException

from spamfilterd.admin import sign_in
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import NotFound
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.pages import FOLDER
from spamfilterd.console import history, learning, lists, overview, quarantine, sessions, trying
from spamfilterd.console.pages import SESSION_COOKIE, csrf_token, page
from spamfilterd.store.backend import StoreError

MAX_REQUEST_BYTES = 16 << 20
PUBLIC = ("static", "sessions.confirm", "sessions.open_session")
# Each of these passes the user on to `admin`, which finds only what is theirs.
FOR_USERS = (
    "overview.home",
    "sessions.close_session",
    "history.search",
    "history.show",
    "quarantine.listing",
    "quarantine.show",
    "quarantine.act",
    "lists.listing",
    "lists.add",
    "lists.remove",
    "learning.list_labels",
    "learning.undo",
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ERRORS = {
    401: (
        "You are not signed in",
        "Open the link in your latest digest of held mail, or ask your mail admin for a new one. "
        "Admins get theirs from the command spamfilter console-link.",
    ),
    403: ("That is not allowed", "Only an admin can do that."),
    404: ("There is nothing here", "It may have expired or been deleted."),
    413: ("That is too large", f"The console takes up to {MAX_REQUEST_BYTES >> 20} MiB."),
    500: ("Something went wrong", "The daemon's log gives the cause. Mail is filtered as usual."),
}

log = logging.getLogger(__name__)


def create_app(store: OpenStore) -> Flask:
    app = Flask(__name__, static_folder=FOLDER / "static")
    app.extensions["store"] = store
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES,
        # Flask's own cookie carries only the notices from one page to the next.
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="spamfilterd_notices",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=store.settings.console_url.startswith("https:"),
    )
    for module in (sessions, overview, history, quarantine, lists, learning, trying):
        app.register_blueprint(module.pages)
    app.before_request(lambda: _admit(store))
    app.after_request(_protect)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(SpamfilterError, _failure)
    return app


def _admit(store: OpenStore) -> None:
    if request.endpoint == "static":
        return
    token = request.cookies.get(SESSION_COOKIE, "")
    if request.endpoint not in PUBLIC:
        if not (actor := sign_in.session_holder(store, token) if token else None):
            abort(401)
        g.actor = actor
        if request.endpoint and not actor.is_admin and request.endpoint not in FOR_USERS:
            abort(403)
    if request.method == "POST":
        given = request.form.get("csrf", "").encode(errors="replace")
        if not token or not hmac.compare_digest(given, csrf_token(token).encode()):
            abort(400, "The form is out of date, or cookies are off. Reload it, and try again.")


def _protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _refusal(error: HTTPException) -> tuple[str, int]:
    code = error.code or 500
    title, text = _ERRORS.get(code, ("That did not work", error.description))
    return page("error", title=title, text=text), code


def _failure(error: SpamfilterError) -> tuple[str, int]:
    if isinstance(error, NotFound):
        return page("error", title=_ERRORS[404][0], text=_ERRORS[404][1]), 404
    if isinstance(error, StoreError):
        log.error("the console cannot use the store: %s", error)
        text = "Mail is filtered as usual. Try again shortly; the daemon's log gives the cause."
        return page("error", title="The store is not available", text=text), 503
    return page("error", title="That did not work", text=str(error)), 400
