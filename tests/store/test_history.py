"""The history's search, figures and limits, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import msgspec
import pytest

from spamfilterd.admin import history, report, storage
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.history import Query
from spamfilterd.base import ids
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.history import History
from spamfilterd.learning.history_entry import Entry
from spamfilterd.model.evidence import Evidence
from spamfilterd.store import erasure
from spamfilterd.store import history as tables
from spamfilterd.store.database import read_state

ANN, BOB, CAT = "ann@one.test", "bob@one.test", "cat@two.test"
DAY = 86400


def entry(at=None, verdict="ham", action="accept", **fields):
    id = ids.new_id() if at is None else ids.id_text(ids.first_number_at(at))
    return Entry(id, verdict, action, **{"recipients": [ANN], **fields})


def writer(site, **settings):
    return History(msgspec.structs.replace(site.settings, **settings), site.database)


def add(site, *entries):
    writer(site).add(msgspec.msgpack.encode(entries))
    return entries


def opened(site):
    return OpenStore(site.settings, site.database, print)


def found(site, addresses=None, **query):
    return history.search(opened(site), Query(**query), addresses, limit=1000).entries


def test_text_is_found_in_any_case_and_spelling_and_is_never_a_pattern(site):
    bill, sale = add(
        site,
        entry(1e9, subject="Ihre RECHNUNG für Straße 5", author="a@x.test", author_name="Jörg Ü"),
        entry(
            2e9, subject="50% in\u200bvoice_1\0/\\", sender="b@y.test", recipients=["C+x@Bü.test"]
        ),
    )
    for query in (
        {"subject": "rechnung  FÜR strasse"},
        {"sender": "JÖRG"},
        {"sender": "<A@x.test>"},
    ):
        assert found(site, **query) == [bill]
    for text in ("%", "_", "invoice_1", "/\\"):
        assert found(site, subject=text) == [sale]
    for text in ("c+x@bü", "c@xn--b-eha.test"):
        assert found(site, recipient=text) == [sale]
    assert found(site, sender="b@y") == found(site, since=1.5e9) == [sale]
    assert found(site, until=1.5e9) == [bill] and found(site, since=-1e30, until=1e30) == [
        sale,
        bill,
    ]
    for text in ("'; --", "r%g", "x" * 100_000, "a\0\udc80b"):
        assert found(site, subject=text) == found(site, queue_id=text) == []


def test_pages_have_each_entry_once_although_batches_come_twice_and_late(site, monkeypatch):
    monkeypatch.setattr(tables, "_NEWEST_ROWS", 4)
    entries = [entry(1e9 + number, subject=f"n{number % 2}") for number in range(20)]
    with site.database.read() as connection:
        revision = read_state(connection).revision
    for batch in (entries[10:], entries[5:15] * 2, entries):
        add(site, *batch)
    seen, before = [], ""
    for _ in range(4):
        page, before = history.search(opened(site), Query(subject="n1"), None, before, 3)
        seen += page
    assert seen == entries[::-2] and before == ""
    with site.database.read() as connection:
        assert read_state(connection).revision == revision  # which would wake the learners
    with pytest.raises(SpamfilterError, match="no such page"):
        history.search(opened(site), Query(), before="1 OR 1")


def test_a_batch_waits_for_another_writer(site):
    with ThreadPoolExecutor() as pool:
        with site.database.write():
            adding = pool.submit(add, site, entry())
            time.sleep(0.2)
        assert list(adding.result()) == found(site)


def test_a_user_learns_nothing_of_other_recipients_or_teachers(site):
    evidence = [
        Evidence("correction", f"label 7 by {BOB}, 2031-01-01: like a message", 2.0),
        Evidence("list", "bobs-friend.test is blocked", 100.0, "BLOCKLIST"),
    ]
    shared, private, _ = add(
        site,
        entry(
            recipients=[BOB, "Ann+shop@One.test"],
            evidence=evidence,
            rule="block:bobs-friend.test,recipients_differ",
            login="bob",
        ),
        entry(recipients=[BOB, f"jo{ANN}", f"{ANN}.example"], sender=ANN, author=ANN),
        entry(recipients=[f'"x {ANN} y"@two.test']),
    )
    (mine,) = found(site, [ANN])
    assert mine.recipients == ["Ann+shop@One.test"]
    assert "bob" not in repr(mine) and "differ" not in repr(mine)
    assert [piece.points for piece in mine.evidence] == [2.0, 100.0]
    assert history.entry(opened(site), shared.id, [ANN]) == mine
    assert history.entry(opened(site), shared.id) == shared
    assert found(site, [ANN], recipient="bob") == [] and found(site, [ANN], recipient="ann") == [
        mine
    ]
    for addresses in ([], [""], ["%"], ["one.test"], ["ann"], ["a_n@one.test"]):
        assert found(site, addresses) == []
        assert history.entry(opened(site), shared.id, addresses) is None
    for id in (private.id, "", "f" * 16, "-1", shared.id + "0"):
        assert history.entry(opened(site), id, [ANN]) is None


def test_the_report_counts_by_day_and_domain_and_compares_a_trial(site):
    midnight = datetime(2031, 5, 17).timestamp()
    spam = {"verdict": "spam", "author": "s@x.test"}
    *_, missed = add(
        site,
        entry(midnight - 1, action="reject", recipients=[ANN, BOB, CAT], **spam),
        entry(midnight, other="none", **spam),
        entry(midnight + 1, verdict="skipped", is_outbound=True, sender=CAT),
        entry(midnight + 2, other="ham", author="h@x.test"),
        entry(midnight + 3, other="none", author="h@x.test"),
        entry(midnight + 4, other="spam", author="h@x.test"),
    )
    figures = report.report(opened(site))
    assert figures.total == report.Figure("", "", 6, ham=3, spam=2, rejected=1, outbound=1)
    assert [(one.day[-2:], one.domain, one.messages, one.spam) for one in figures.figures] == [
        ("16", "one.test", 1, 1),
        ("16", "two.test", 1, 1),
        ("17", "one.test", 4, 1),
        ("17", "two.test", 1, 0),
    ]
    assert [one.messages for one in figures.days] == [1, 5]
    assert figures.senders == [("h@x.test", 3, 0), ("s@x.test", 2, 2)]
    assert figures.spam_senders == [("s@x.test", 2, 2)]
    trial = figures.trial
    assert (trial.both_ham, trial.both_spam, trial.unmarked) == (2, 0, 2)
    assert trial.only_we.messages == 1 and trial.only_other == (1, [("h@x.test", 1, 0)], [missed])
    assert [one.other for one in trial.only_we.newest] == ["none"]
    assert report.report(opened(site), midnight).total.messages == 5
    assert report.report(opened(site), midnight + 9).trial is None


def test_the_oldest_entries_go_when_past_the_age_or_the_size(site):
    now = time.time()
    add(site, entry(now - 15 * DAY))
    kept = add(site, *(entry(now - 13 * DAY + n, helo="x" * 10_000) for n in range(150)))
    assert not writer(site).trim(now)
    assert len(found(site)) == 150
    writer(site, history_megabytes=1).trim(now)
    left = found(site)
    assert 95 < len(left) < 105 and left[0] == kept[-1]
    assert history.entry(opened(site), kept[0].id) is None


def test_no_days_keeps_nothing_and_erases_what_there_is(site, kind):
    add(site, entry(subject="a private matter"), entry(time.time() + DAY))
    none = writer(site, history_days=0)
    while none.trim(time.time()):
        pass
    none.add(msgspec.msgpack.encode([entry()]))
    assert found(site) == [] and erasure.finish(site.database)
    if kind == "sqlite":
        files = site.database.copies_folder.iterdir()
        assert not any(b"private matter" in path.read_bytes() for path in files)


def test_a_backup_holds_history_only_if_asked(site, tmp_path):
    (first,) = add(site, entry(subject="a private matter"))
    storage.back_up(opened(site), tmp_path / "without")
    storage.back_up(opened(site), tmp_path / "with", with_history=True)
    assert b"private matter" not in (tmp_path / "without").read_bytes()
    (second,) = add(site, entry())
    assert not storage.restore(opened(site), tmp_path / "without")
    assert found(site) == [second, first]
    assert storage.restore(opened(site), tmp_path / "with")
    assert found(site) == [first]
