import base64
import contextlib
import json
import random
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spamfilterd.admin.bulk import train_into_store
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.site import Site
from spamfilterd.learning import retention
from spamfilterd.learning.entries import read_stored
from spamfilterd.mail.message import GTUBE, read_message
from spamfilterd.mailboxes.selection import Labelled
from spamfilterd.store import erasure, ledger, recent
from spamfilterd.store.database import read_state
from spamfilterd.store.schema import messages
from tests.support.learning import invented, several

ONE = invented("spam", 1)


def stored(site):
    return site.read(
        lambda connection: [row.content for row in connection.execute(messages.select())]
    )


def test_a_label_records_who_and_when_and_repeating_it_changes_nothing(site):
    began = time.time()
    first, again = site.teach("spam", [ONE], "Alice") + site.teach("spam", [ONE], "alice")
    assert (first.changed, again.changed) == (True, False)
    assert again.before == again.after == first.after
    (label,) = site.read(ledger.events)
    assert (label.teacher, label.spam) == ("alice", True)
    assert began <= label.taught <= time.time()


def test_a_delivered_copy_is_the_same_message(site):
    delivered = (
        b"Return-Path: <a@example.org>\nDelivered-To: user@example.test\n"
        b"Received: by mx.example.test; Thu, 1 Jan 2026 00:00:00 +0000\n"
        b"X-Spam-Status: No, score=1.0\n" + ONE
    ).replace(b"\n", b"\r\n")
    assert [outcome.changed for outcome in site.teach("spam", [ONE, delivered])] == [True, False]
    assert site.teach("forget", [delivered])[0].changed
    assert stored(site) == []


def test_the_newest_label_stands_and_undo_restores_the_one_before(new_site, kind):
    site = new_site(kind, trusted_users=("postmaster",))
    site.teach("spam", [ONE])
    as_spam = site.scores([ONE])
    site.teach("ham", [ONE], "postmaster")
    assert site.read(ledger.counts, ("", "postmaster")) == {"ham": 1, "spam": 0}
    assert site.scores([ONE])[0] < 5
    site.undo("postmaster")
    assert site.counts == {"ham": 0, "spam": 1}
    assert site.scores([ONE]) == as_spam


def test_a_label_that_two_users_gave_outlasts_the_undoing_of_one(site):
    site.teach("spam", [ONE], "alice")
    site.teach("spam", [ONE], "bob")
    site.undo("alice")
    assert site.counts["spam"] == 1


def test_flipping_a_label_for_ever_takes_bounded_room(site):
    site.teach("spam", [ONE], "alice")
    for _ in range(ledger.MAX_EVENTS):
        site.teach("ham", [ONE], "bob")
        site.teach("spam", [ONE], "bob")
    teachers = [label.teacher for label in site.read(ledger.events)]
    assert teachers == ["alice"] + ["bob"] * ledger.MAX_EVENTS


def test_no_attachment_content_is_kept(site):
    secret = base64.b64encode(b"the contents of a private file")
    raw = (
        b"Subject: report\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nsee the file\n--b\n"
        b"Content-Type: application/pdf; name=q3.pdf\nContent-Transfer-Encoding: base64\n\n"
        + secret + b"\n--b--\n"
    )  # fmt: skip
    site.teach("ham", [raw])
    kept = zlib.decompress(stored(site)[0])
    assert b"see the file" in kept and b"q3.pdf" in kept and secret not in kept


def files(site, request):
    folder = site.settings.state_dir
    if site.settings.store:
        server = request.getfixturevalue("postgres")
        server.execute("CHECKPOINT")
        name = site.settings.store.rpartition("/")[2]
        ((number,),) = server.execute(f"SELECT oid FROM pg_database WHERE datname = '{name}'")
        folder = server.data / "base" / str(number)
    # By another process: closing the database's file here would drop this one's locks on it.
    return subprocess.check_output(["find", folder, "-type", "f", "-exec", "cat", "{}", "+"])


@pytest.mark.parametrize("beside", ["nothing", "an older snapshot", "a plain vacuum"])
def test_forget_removes_the_text_from_the_databases_files(site, request, monkeypatch, beside):
    large = b"Subject: large\n\n" + base64.encodebytes(random.Random(0).randbytes(30_000))
    site.teach("spam", [ONE, large])
    traces = [content[at : at + 24] for content in stored(site) for at in (40, len(content) - 40)]
    site.teach("ham", several("ham", 5))
    assert any(map(files(site, request).__contains__, traces))
    if beside == "a plain vacuum":
        monkeypatch.setattr("spamfilterd.store.postgresql.MAX_REWRITE_BYTES", 0)
    monkeypatch.setattr("spamfilterd.store.sqlite.SCRUB_SECONDS", 0)
    with site.database.read() if beside != "nothing" else contextlib.nullcontext() as reader:
        if reader:
            read_state(reader)
        site.teach("forget", [ONE, large])
        assert (site.state.unerased is not None) == bool(reader)
    assert erasure.finish(site.database) and site.state.unerased is None
    assert site.counts == {"ham": 5, "spam": 0}
    if beside != "a plain vacuum":  # which only frees the space
        left = files(site, request)
        assert not any(trace in left for trace in traces)


def test_an_encoded_attached_message_is_kept(site):
    raw = Path(__file__).parents[1].joinpath("mail/cases/attached-base64.eml").read_bytes()
    site.teach("ham", [raw])
    assert "garden club" in read_message(zlib.decompress(stored(site)[0])).text


def test_spamassassins_report_is_unwrapped_for_every_client(site):
    report = (
        b"Subject: report\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nIt is spam\n--b\n"
        b"Content-Type: message/rfc822; x-spam-type=original\n\n" + ONE + b"\n--b--\n"
    )
    site.teach("spam", [report], "alice", restricted=True)  # as spamd's TELL does
    assert zlib.decompress(stored(site)[0]) == ONE
    assert site.teach("forget", [report])[0].changed


def test_facts_are_stored_and_a_new_import_updates_them(new_site, kind):
    def facts():
        key = site.read(ledger.events)[0].fingerprint
        (mail,) = site.read(lambda connection: list(ledger.contents(connection, [key])))
        return read_stored(Site(site.settings), mail)[1], json.loads(mail.facts).get("dmarc")

    verified = b"Authentication-Results: mx.test; dmarc=pass header.from=example.org\n"
    ham, spam = [verified + invented("ham", 1)], [ONE]
    site = new_site(kind)
    site.train(ham, spam)
    unverified_signs, result = facts()
    assert result is None
    trusting = site.changed(trusted_verifiers=("mx.test",))
    train_into_store(trusting, [Labelled("", ham[0], False), Labelled("", ONE, True)], {}, print)
    site.teach("ham", ham)  # without the verifier
    signs, result = facts()
    assert result == "pass" and signs != unverified_signs


def test_a_teacher_can_forget_only_their_own_label(site):
    site.teach("spam", [ONE], "alice")
    assert not site.teach("forget", [ONE], "bob", restricted=True)[0].changed
    assert not site.teach("forget", [ONE], restricted=True)[0].changed
    assert site.teach("forget", [ONE], "alice", restricted=True)[0].changed
    assert stored(site) == []


def test_gtube_and_empty_mail_are_not_learnt(site):
    outcomes = site.teach("ham", [b"Subject: test\n\n" + GTUBE.encode(), b"", b" \n", ONE])
    assert [bool(outcome.refusal) for outcome in outcomes] == [True, True, True, False]
    assert site.counts == {"ham": 1, "spam": 0}


def test_a_users_name_stays_text(site):
    site.teach("spam", [ONE], "o'brien\"; drop table labels; --")
    assert site.read(ledger.events)[0].teacher == "o'brien\"; drop table labels; --"
    with pytest.raises(SpamfilterError, match="printable"):
        site.teach("spam", [ONE], "a\nb")


def test_labels_given_at_once_are_all_kept_and_published(site):
    mail = several("spam", 20)
    with ThreadPoolExecutor(20) as pool:
        outcomes = list(pool.map(lambda raw: site.teach("spam", [raw])[0], mail))
    assert all(outcome.changed and outcome.after >= 5 for outcome in outcomes)
    assert [label.id for label in site.read(ledger.events)] == list(range(1, 21))


def test_a_flood_from_one_user_does_not_hide_the_others_corrections(site):
    site.teach("spam", [ONE], "alice")
    site.teach("spam", several("spam", 250, 100), "mallory")
    chosen = site.read(recent.by_users, [""], 5, 3)
    assert [(label.teacher, label.id) for label in chosen] == [
        ("mallory", 251), ("mallory", 250), ("mallory", 249), ("alice", 1),
    ]  # fmt: skip


def test_retention_takes_from_the_largest_teacher_and_keeps_the_other_class(new_site, kind):
    site = new_site(kind, keep_messages=10)
    site.teach("ham", several("ham", 4), "alice")
    site.teach("spam", several("spam", 3), "alice")
    site.teach("spam", several("spam", 30), "mallory")  # alice's three among them
    assert retention.enforce(site.database, site.settings.learning, time.time()) == 20
    assert site.counts == {"ham": 4, "spam": 10}
    assert sum(label.teacher == "alice" for label in site.read(ledger.events)) == 7
    assert len(stored(site)) == 14


def test_retention_bounds_the_size(new_site, kind):
    site = new_site(kind, keep_megabytes=1)
    chance = random.Random(0)
    bulky = [b"Subject: x\n\n" + base64.encodebytes(chance.randbytes(300_000)) for _ in range(5)]
    site.teach("spam", [ONE], "alice")
    site.teach("spam", bulky, "mallory")
    retention.enforce(site.database, site.settings.learning, time.time())
    assert [label.id for label in site.read(ledger.events)] == [1, 4, 5, 6]


def test_old_labels_expire_but_never_a_whole_class(site, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_AT_ANY_AGE", 3)
    site.teach("ham", several("ham", 2))
    site.teach("spam", several("spam", 8))
    assert retention.enforce(site.database, site.settings.learning, time.time()) == 0
    retention.enforce(site.database, site.settings.learning, time.time() + 731 * 86400)
    assert [label.id for label in site.read(ledger.events)] == [1, 2, 8, 9, 10]
