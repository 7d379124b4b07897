"""Figures from the history. Days are those of the local time zone.

Raises SpamfilterError. The work is linear in the entries of the period.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.history import Query, search
from spamfilterd.base import ids
from spamfilterd.learning.history_entry import Entry
from spamfilterd.store import history

_ACTIONS = {"tag": "tagged", "quarantine": "held", "reject": "rejected"}

Tallies = list[tuple[str, Any]]  # a day, with a row of `store.history.tally`


class Figure(NamedTuple):
    """`messages` is the sum of ham, spam, unscored and outbound."""

    day: str
    domain: str  # the recipients', or for outbound mail the sender's
    messages: int = 0
    ham: int = 0
    spam: int = 0
    unscored: int = 0
    tagged: int = 0
    held: int = 0
    rejected: int = 0
    outbound: int = 0


class Sender(NamedTuple):
    address: str
    messages: int
    spam: int


class Disagreement(NamedTuple):
    messages: int
    senders: list[Sender]
    newest: list[Entry]


class Trial(NamedTuple):
    """Our verdicts under `observe_only`, beside those of the filter that ran before us."""

    both_ham: int
    both_spam: int
    only_we: Disagreement  # call it spam
    only_other: Disagreement
    unmarked: int  # the other filter left no verdict, which counts as ham above


class Report(NamedTuple):
    total: Figure
    days: list[Figure]
    domains: list[Figure]  # over the whole period, busiest first
    figures: list[Figure]  # for each day and domain
    senders: list[Sender]
    spam_senders: list[Sender]
    trial: Trial | None


def report(store: OpenStore, since: float | None = None, top: int = 10) -> Report:
    tallies = list(_tallies(store, since))
    undated = [("", row) for _, row in tallies]
    return Report(
        next(iter(_summed(undated, by_domain=False)), Figure("", "")),
        _summed(tallies, by_domain=False),
        sorted(_summed(undated, by_domain=True), key=lambda figure: -figure.messages),
        _summed(tallies, by_domain=True),
        *_top_senders(store, history.Filter(ids.first_number_at(since or 0)), top),
        _trial(store, tallies, since, top),
    )


def _top_senders(
    store: OpenStore, wanted: history.Filter, limit: int
) -> tuple[list[Sender], list[Sender]]:
    """The From addresses that sent us the most messages, and those that sent the most spam."""
    with store.database.read() as connection:
        found = sorted(map(Sender._make, history.top_authors(connection, wanted, limit)))
    spammers = [sender for sender in found if sender.spam]
    return (
        sorted(found, key=lambda sender: -sender.messages)[:limit],
        sorted(spammers, key=lambda sender: -sender.spam)[:limit],
    )


def _tallies(store: OpenStore, since: float | None) -> Iterator[tuple[str, Any]]:
    start = ids.first_number_at(since or 0)
    with store.database.read() as connection:
        while (first_id := history.next_id(connection, start)) is not None:
            day = date.fromtimestamp(ids.time_of(first_id))
            midnight = datetime.combine(day + timedelta(days=1), time()).timestamp()
            start = max(ids.first_number_at(midnight), first_id + 1)
            for row in history.tally(connection, first_id, start):
                yield day.isoformat(), row


def _summed(tallies: Tallies, by_domain: bool) -> list[Figure]:
    sums: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for day, row in tallies:
        kind = row.verdict if row.verdict in ("ham", "spam") else "unscored"
        names = ["messages", "outbound" if row.is_outbound else kind]
        if row.action in _ACTIONS:
            names.append(_ACTIONS[row.action])
        for domain in row.domains.split(" ") if by_domain else [""]:
            sums[day, domain].update(dict.fromkeys(names, row.messages))
    return [Figure(day, domain, **sums[day, domain]) for day, domain in sorted(sums)]


def _trial(store: OpenStore, tallies: Tallies, since: float | None, top: int) -> Trial | None:
    counts: Counter[tuple[str, str]] = Counter()
    for _, row in tallies:
        if row.other:
            counts[row.verdict, "spam" if row.other == "spam" else "ham"] += row.messages
    if not counts:
        return None

    def disagreement(ours: str, other: str) -> Disagreement:
        wanted = history.Filter(ids.first_number_at(since or 0), verdict=ours, other=other)
        newest = search(store, Query(verdict=ours, other=other, since=since), limit=top).entries
        senders, _ = _top_senders(store, wanted, top)
        return Disagreement(counts[ours, other], senders, newest)

    return Trial(
        counts["ham", "ham"],
        counts["spam", "spam"],
        disagreement("spam", "ham"),
        disagreement("ham", "spam"),
        sum(row.messages for _, row in tallies if row.other == "none"),
    )
