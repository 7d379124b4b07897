"""Signing in and out. A link opens a session only once its button has been pressed."""

import secrets

from flask import Blueprint, make_response, redirect, request, url_for
from werkzeug import Response

from spamfilterd.admin import sign_in
from spamfilterd.console.pages import SESSION_COOKIE, argument, csrf_token, page, store

pages = Blueprint("sessions", __name__)


@pages.get("/sign-in")
def confirm() -> Response:
    if not (holder := sign_in.link_holder(store(), argument("token"))):
        return _stale_link()
    # Until there is a session, the cookie is only what the form's CSRF token is tied to.
    cookie = request.cookies.get(SESSION_COOKIE) or secrets.token_urlsafe()
    html = page("sign_in", holder=holder, token=argument("token"), csrf=csrf_token(cookie))
    return _with_cookie(make_response(html), cookie)


@pages.post("/sign-in")
def open_session() -> Response:
    if not (session := sign_in.sign_in(store(), request.form.get("token", ""))):
        return _stale_link()
    sign_in.sign_out(store(), request.cookies[SESSION_COOKIE])
    return _with_cookie(redirect(url_for("overview.home"), 303), session)


@pages.post("/sign-out")
def close_session() -> Response:
    sign_in.sign_out(store(), request.cookies[SESSION_COOKIE])
    html = page("error", actor=None, title="You have signed out", text="You can close this tab.")
    return _with_cookie(make_response(html), "")


def _stale_link() -> Response:
    text = (
        "Each link works once, and for a short time. Your next digest has a new one, "
        "or your mail admin can make one for you."
    )
    html = page("error", title="This link has expired", text=text, offers_home=True)
    return make_response(html, 403)


def _with_cookie(response: Response, value: str) -> Response:
    response.set_cookie(
        SESSION_COOKIE,
        value,
        max_age=None if value else 0,
        path=request.script_root or "/",
        secure=store().settings.console_url.startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
    return response
