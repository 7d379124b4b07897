"""Links that sign someone in to the console, and the sessions that they open.

A link works once. Looking at it changes nothing, so a link scanner cannot use it up.
Raises SpamfilterError.
"""

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import OFF
from spamfilterd.store import journal, tokens

LINK_SECONDS = 15 * 60
DIGEST_LINK_SECONDS = 24 * 3600
SESSION_SECONDS = 8 * 3600


def console_url(settings: Settings) -> str:
    """Where a browser finds the console, with no closing slash."""
    if settings.console_url:
        return settings.console_url
    if settings.console == OFF:
        raise SpamfilterError('the console is off: set console = "127.0.0.1:8895" and restart')
    return "http://" + settings.console.replace("0.0.0.0:", "127.0.0.1:").replace("[::]", "[::1]")


def make_link(store: OpenStore, actor: Actor, seconds: float = LINK_SECONDS) -> str:
    url = console_url(store.settings)
    with store.database.write_quietly() as connection:
        return f"{url}/sign-in?token={tokens.issue(connection, 'link', _holder(actor), seconds)}"


def link_holder(store: OpenStore, token: str) -> Actor | None:
    with store.database.read() as connection:
        return _actor(tokens.holder(connection, "link", token))


def sign_in(store: OpenStore, link_token: str) -> str | None:
    """Spend a link, and return the token of a new session. None if the link is not good."""
    with store.database.write_quietly() as connection:
        if not (actor := _actor(tokens.spend(connection, "link", link_token))):
            return None
        journal.add(connection, actor.name, "signed in")
        return tokens.issue(connection, "session", _holder(actor), SESSION_SECONDS)


def session_holder(store: OpenStore, token: str) -> Actor | None:
    with store.database.read() as connection:
        return _actor(tokens.holder(connection, "session", token))


def sign_out(store: OpenStore, token: str) -> None:
    with store.database.write_quietly() as connection:
        tokens.spend(connection, "session", token)


def revoke(store: OpenStore, actor: Actor) -> int:
    """End all of the actor's links and sessions, and return how many there were."""
    with store.database.write_quietly() as connection:
        return tokens.revoke(connection, _holder(actor))


def _holder(actor: Actor) -> str:
    return f"admin:{actor.name}" if actor.is_admin else f"user:{actor.user}"


def _actor(holder: str | None) -> Actor | None:
    if holder is None:
        return None
    role, _, name = holder.partition(":")
    return Actor(name) if role == "admin" else Actor(name, name)
