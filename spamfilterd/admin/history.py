"""Searching the history. Raises SpamfilterError.

`addresses` is None for the admin. For a user it holds their own addresses: they then find only mail
that was sent to one of those, and see nothing in it of any other recipient or teacher.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from spamfilterd.admin.access import OpenStore
from spamfilterd.base import ids
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.history import decode_entry, person_word, searchable
from spamfilterd.learning.history_entry import MAX_PAGE, MAX_TEXT_CHARS, Answer, Entry, Request
from spamfilterd.learning.history_entry import Query as Query
from spamfilterd.mail.threads import person
from spamfilterd.model.evidence import Evidence
from spamfilterd.store import history

_PRIVATE_REASONS = ("recipients_differ", "wanted", "postmaster")  # they tell of other recipients
_PRIVATE_LISTS = {"ALLOWLIST": "the sender is allowed", "BLOCKLIST": "the sender is blocked"}


class Page(NamedTuple):
    entries: list[Entry]  # newest first
    next: str  # the `before` of the following page, or "" if this is the last


def search(
    store: OpenStore,
    query: Query,
    addresses: Collection[str] | None = None,
    before: str = "",
    limit: int = 50,
) -> Page:
    wanted, limit = _filter(query, before), min(max(limit, 1), MAX_PAGE)
    if addresses is not None:
        # Matching against all recipients would let a user test who else got a message.
        people = {person_word(address) for address in addresses}
        people = {one for one in people if one and wanted.recipient in one}
        if not people:
            return Page([], "")
        wanted = wanted._replace(people=people, recipient="")
    found: list[Entry] = []
    with store.database.read() as connection:
        while len(found) <= limit:
            entries = list(map(decode_entry, history.find(connection, wanted, limit + 1)))
            found += filter(None, (_as_shown(one, addresses) for one in entries))
            if len(entries) <= limit:
                break
            wanted = wanted._replace(end_id=int(entries[-1].id, 16))
    return Page(found[:limit], found[limit - 1].id if len(found) > limit else "")


def entry(store: OpenStore, id: str, addresses: Collection[str] | None = None) -> Entry | None:
    """None alike for an id that is malformed, unknown or another user's."""
    if (number := ids.id_number(id)) is None:
        return None
    with store.database.read() as connection:
        found = history.entries(connection, [number])
    return _as_shown(decode_entry(found[0]), addresses) if found else None


def answer(store: OpenStore, request: Request) -> Answer:
    is_kept, query = bool(store.settings.history_days), request.query
    if request.id is not None:
        if found := entry(store, request.id):
            return Answer([found], "", is_kept)
        # An MTA may use a queue id again, so there can be several.
        query = query._replace(queue_id=request.id or "none")
    return Answer(*search(store, query, None, request.before, request.limit), is_kept)


def _filter(query: Query, before: str) -> history.Filter:
    end_id = history.LAST_ID if query.until is None else ids.first_number_at(query.until)
    if before:
        if (number := ids.id_number(before)) is None:
            raise SpamfilterError("there is no such page of the history")
        end_id = min(end_id, number)
    texts = (query.sender, query.recipient, query.subject)
    words = (query.queue_id, query.action, query.verdict, query.other)
    sender, recipient, subject = (searchable(text[:MAX_TEXT_CHARS]) for text in texts)
    # Only plain words are stored, and a database may refuse to compare others.
    queue_id, action, verdict, other = (ascii(word.strip())[1:-1] for word in words)
    first_id = ids.first_number_at(query.since or 0)
    return history.Filter(
        first_id, end_id, sender, recipient.strip("<>"), subject, queue_id, action, verdict, other
    )


def _as_shown(entry: Entry, addresses: Collection[str] | None) -> Entry | None:
    if addresses is None:
        return entry
    people = {person(address) for address in addresses} - {""}
    own = [address for address in entry.recipients if person(address) in people]
    if not own:
        return None
    rule, _, reason = entry.rule.partition(",")
    if rule.startswith(("allow:", "block:")):  # the entry may be from another recipient's list
        rule = rule.partition(":")[0] + ":"
    if reason and reason not in _PRIVATE_REASONS:
        rule += f",{reason}"
    evidence = [_without_names(piece) for piece in entry.evidence]
    return msgspec.structs.replace(entry, recipients=own, login="", rule=rule, evidence=evidence)


def _without_names(piece: Evidence) -> Evidence:
    if piece.kind == "correction":
        name = f"like mail that was taught as {'spam' if piece.points > 0 else 'wanted'}"
    else:
        name = _PRIVATE_LISTS.get(piece.test, piece.name)
    return msgspec.structs.replace(piece, name=name)
