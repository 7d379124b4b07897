"""What the pages share while they answer a request."""

import contextlib
import hmac
import logging
import re
from collections.abc import Iterator
from typing import Any

from flask import current_app, flash, g, get_flashed_messages, redirect, request, url_for
from werkzeug import Response

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor, NotFound
from spamfilterd.admin.quarantine.route import Refused
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.pages import render
from spamfilterd.store.backend import StoreError

SESSION_COOKIE = "spamfilterd_session"
PAGE_ROWS = 50
MAX_NOTICE_CHARS = 400  # they travel in a cookie
_OWN_PATH = re.compile(r"/(?!/)[\w/.~%+=&?@:,;!$'()*-]*", re.ASCII)

log = logging.getLogger(__name__)


def store() -> OpenStore:
    opened: OpenStore = current_app.extensions["store"]
    return opened


def actor() -> Actor:
    signed_in: Actor = g.actor
    return signed_in


def csrf_token(cookie: str) -> str:
    """Another site can read neither the cookie nor a page, so it cannot know this."""
    return hmac.new(cookie.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def page(template: str, /, **context: Any) -> str:
    shared = {
        "actor": g.get("actor"),
        "csrf": csrf_token(request.cookies.get(SESSION_COOKIE, "")),
        "notices": get_flashed_messages(with_categories=True),
        "here": request.script_root + request.full_path.removesuffix("?"),
        "endpoint": request.endpoint or "",
        "settings": store().settings,
        "url_for": url_for,
    }
    return render(f"console/{template}.html", **shared | context)


def argument(name: str) -> str:
    return request.args.get(name, "").strip()


def page_number() -> int:
    """From 0."""
    return min(max(request.args.get("page", 0, type=int), 0), 10**6)


def tell(text: str, kind: str = "done") -> None:
    """Show a sentence on the next page. `kind` is done or problem."""
    text = text[:MAX_NOTICE_CHARS]
    flash(text[:1].upper() + text[1:] + "." * (not text.endswith(".")), kind)


@contextlib.contextmanager
def telling_of_failure() -> Iterator[None]:
    """Make a notice of an operation's error, but leave the larger ones to the error page."""
    try:
        yield
    except (NotFound, StoreError):
        raise
    except SpamfilterError as error:
        tell(explained(error), "problem")


def explained(error: SpamfilterError) -> str:
    """A user is not told where the MTA listens."""
    if isinstance(error, Refused) and not actor().is_admin:
        log.warning("a release for %s failed: %s", actor().name, error)
        return "The mail server did not take the message, so it is still held. Ask your admin."
    return str(error)


def go_back(default: str) -> Response:
    """To the page that the form names, if that is one of ours, or else to this endpoint."""
    back = request.form.get("back", "")
    return redirect(back if _OWN_PATH.fullmatch(back) else url_for(default), 303)
