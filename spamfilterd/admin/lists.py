"""The allow and block entries in the store. Raises SpamfilterError.

Each change returns once this host scores with it. The other hosts follow without a reload.
"""

import ipaddress
import time
from contextlib import suppress

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor, NotFound, user_actor
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.lists import AccessList
from spamfilterd.checks.stored_lists import SITE
from spamfilterd.learning.lists_publisher import publish_lists
from spamfilterd.mail.domains import is_public_suffix
from spamfilterd.store import journal, lists
from spamfilterd.store.lists import ListEntry

MAX_USER_ENTRIES = 1000
MAX_ENTRY_CHARS = 320


def entries(store: OpenStore, actor: Actor, owner: str | None = None) -> list[ListEntry]:
    """A user's own. For an admin all of them, or those of one `owner`."""
    with store.database.read() as connection:
        return lists.entries(connection, _owner(actor, owner) or None)


def effect(entry: ListEntry) -> str:
    needs_proof = not (entry.blocked or entry.unverified or "/" in entry.entry)
    return (
        f"Mail from {entry.entry} is {'blocked' if entry.blocked else 'allowed'} "
        f"for {entry.owner or 'everybody'}{', when its sender is verified' * needs_proof}"
    )


def add(
    store: OpenStore,
    actor: Actor,
    text: str,
    blocked: bool,
    owner: str | None = None,
    unverified: bool = False,
) -> ListEntry:
    """Only an admin chooses the `owner`. `unverified`: allow it even without authentication."""
    owner = _owner(actor, owner)
    key, unverified = _key(text, actor), unverified and not blocked
    entry = ListEntry(owner, key, blocked, unverified, time.time(), actor.name)
    with store.database.write() as connection:
        lists.put(connection, entry)
        if not actor.is_admin and len(lists.entries(connection, owner)) > MAX_USER_ENTRIES:
            raise SpamfilterError(f"a user has at most {MAX_USER_ENTRIES:,} entries: remove one")
        verb = "blocked" if blocked else "allowed"
        journal.add(connection, actor.name, f"{verb} {key} for {owner or 'everybody'}")
    publish_lists(store.settings.state_dir, store.database)
    return entry


def remove(store: OpenStore, actor: Actor, entry: str, owner: str | None = None) -> None:
    owner = _owner(actor, owner)
    # A user may remove an entry that only an admin could have made for them, such as a network.
    with suppress(SpamfilterError):
        entry = _key(entry, actor)
    with store.database.write() as connection:
        if not entry.isprintable() or not lists.remove(connection, owner, entry):
            raise NotFound(f"{entry} is not listed for {owner or 'everybody'}")
        journal.add(connection, actor.name, f"unlisted {entry} for {owner or 'everybody'}")
    publish_lists(store.settings.state_dir, store.database)


def _owner(actor: Actor, chosen: str | None) -> str:
    return actor.user or (user_actor(chosen).name if chosen and chosen.strip() else SITE)


def _key(text: str, actor: Actor) -> str:
    """The entry in its one spelling."""
    text = text.strip()
    if len(text.split()) != 1 or len(text) > MAX_ENTRY_CHARS or not text.isprintable():
        raise SpamfilterError("give one address or domain, such as ann@example.org")
    parsed = AccessList("cannot list that", [text], ())
    if key := next(iter(parsed.senders), ""):
        if "@" not in key and is_public_suffix(key) and not actor.is_admin:
            raise SpamfilterError(f"{key} covers the mail of many unrelated senders")
        return key
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        raise SpamfilterError(f"{text!r} is not an address, a domain or a network") from None
    if not actor.is_admin:
        raise SpamfilterError("only an admin can list a network: give an address or a domain")
    return str(network)
