"""Who asks for an operation. A user may see and change only what is theirs."""

import os
import pwd
from typing import NamedTuple

from spamfilterd.admin.access import OpenStore
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mail import addresses
from spamfilterd.mail.threads import person
from spamfilterd.store import journal
from spamfilterd.store.journal import Change


class NotFound(SpamfilterError):
    """It does not exist, or is someone else's. The two look alike on purpose."""


class Actor(NamedTuple):
    name: str  # for the journal
    user: str | None = None  # their address; None for an admin

    @property
    def is_admin(self) -> bool:
        return self.user is None


def this_admin() -> Actor:
    """Whoever runs this command. The right to administer is the right to open the store."""
    try:
        login = os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        login = str(os.getuid())
    return Actor(f"admin ({login})")


def user_actor(address: str) -> Actor:
    """Raises SpamfilterError if that is no address."""
    user = person(address.strip())
    if not addresses.is_plain_address(user) or "@" not in user:
        raise SpamfilterError(f"{address!r} is not an address such as ann@example.org")
    return Actor(user, user)


def note_change(store: OpenStore, actor: Actor, deed: str) -> None:
    with store.database.write_quietly() as connection:
        journal.add(connection, actor.name, deed)


def changes(store: OpenStore, limit: int, skip: int = 0) -> list[Change]:
    """Newest first."""
    with store.database.read() as connection:
        return journal.newest(connection, limit, skip)
