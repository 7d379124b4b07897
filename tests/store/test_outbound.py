"""Correspondents, replies, bounces and stolen accounts, on both databases."""

import time

import msgspec
import pytest

from spamfilterd.admin import accounts, storage
from spamfilterd.checks.facts import Facts
from spamfilterd.engine.engine import Engine
from spamfilterd.learning import outbound, outbound_publisher
from spamfilterd.learning.accounts import LEAST_STRANGERS, cleared, judge
from spamfilterd.learning.records import SentMail, sent_mail
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.store.outbound import Account
from spamfilterd.store.schema import correspondence

ANN, BOB, PAT = "ann@example.test", "bob@example.test", "pat@partner.example"
ID = "<5f0c2e7a91b4d3@example.test>"
REPLY = f"In-Reply-To: {ID}\n"
DAY = 86400


def send(site, *recipients, fields=f"Message-ID: {ID}\n", score=None, when=None):
    envelope = Envelope("192.0.2.1", 1, "Ann", "ann+x@example.test", list(recipients))
    sent = sent_mail(envelope, read_message(f"{fields}\nHi.\n".encode()).fields, score)
    outbound.note_sent(site.database, [msgspec.structs.replace(sent, time=when or sent.time)])
    site.store.publish()


def arrive(site, author=PAT, to=(ANN,), fields="", dmarc="pass", sender="x@y.example", text="Hi."):
    """The name of the evidence that outbound mail gives it, and whether it is spared."""
    raw = f"From: {author}\nTo: {to[0]}\n{fields}\n{text}\n".encode()
    facts = Facts(dmarc=dmarc, dmarc_domain=author.partition("@")[2])
    envelope = Envelope("192.0.2.1", 1, "", sender, list(to))
    assessment = Engine(site.settings).assess(read_message(raw), envelope, facts)
    found = {"CORRESPONDENT", "TRUE_REPLY", "FALSE_BOUNCE"}.intersection(assessment.tests)
    return "".join(found), assessment.is_wanted


NOTHING = ("", False)


def test_a_correspondent_earns_credit_with_that_user_and_only_if_proven(site):
    assert arrive(site) == NOTHING
    send(site, "<Pat@Partner.example>")
    assert arrive(site) == arrive(site, to=["Ann+shop@example.test"]) == ("CORRESPONDENT", True)
    assert arrive(site, dmarc="fail") == arrive(site, dmarc="") == NOTHING
    assert arrive(site, fields="From: eve@evil.example\n") == NOTHING
    assert arrive(site, "other@partner.example") == arrive(site, to=[BOB]) == NOTHING
    assert arrive(site, to=[BOB, ANN]) == ("", True)
    stored = repr(site.read(lambda connection: connection.execute(correspondence.select()).all()))
    assert "partner" not in stored


def test_a_true_reply_earns_credit_and_a_guessed_one_none(site):
    send(site, PAT)
    send(site, PAT, fields="Message-ID: <2@example.test>\n")
    assert arrive(site, fields=REPLY, dmarc="") == ("TRUE_REPLY", True)
    assert arrive(site, "colleague@other.example", [ANN, BOB], REPLY) == ("TRUE_REPLY", True)
    assert arrive(site, fields=REPLY, dmarc="fail") == NOTHING
    assert arrive(site, "eve@evil.example", fields=REPLY, dmarc="") == NOTHING
    assert arrive(site, "eve@evil.example", fields="In-Reply-To: <2@example.test>\n") == NOTHING
    assert arrive(site, fields=REPLY.replace("5f", "6f"), dmarc="") == NOTHING
    assert arrive(site, to=[BOB], fields=REPLY) == NOTHING
    assert arrive(site, to=[BOB, ANN], fields=REPLY) == ("", True)  # she is a Bcc


@pytest.mark.parametrize(
    "how",
    [{"fields": "Auto-Submitted: auto-replied\n"}, {"fields": "Precedence: bulk\n"}, {"score": 6}],
)
def test_automatic_mail_and_spam_make_no_correspondent(site, how):
    send(site, BOB)
    send(site, PAT, **how)
    assert arrive(site) == NOTHING


def test_a_bounce_of_mail_that_we_never_sent_counts_against_it(site):
    def bounce(about):
        return arrive(site, "MAILER-DAEMON@far.example", sender="", text=f"Message-ID: {about}")[0]

    assert bounce("<forged@example.test>") == ""  # outbound mail may not come by us at all
    send(site, PAT, fields=f"Message-ID: {ID}\nAuto-Submitted: auto-replied\n")
    assert [bounce(ID), bounce("<forged@example.test>"), bounce("")] == ["", "FALSE_BOUNCE", ""]


def test_keys_are_shared_merged_backed_up_and_expire(new_site, kind, monkeypatch, tmp_path):
    monkeypatch.setattr(outbound_publisher, "MAX_NEWEST", 5)
    site, friends = new_site(kind), [f"friend{number}@partner.example" for number in range(4)]
    for number, friend in enumerate(friends):
        send(site, friend, when=time.time() - (300 - number) * DAY)
    send(site, friends[0])
    other = new_site(kind, sharing=site)
    if kind == "sqlite":
        storage.back_up(site.store, tmp_path / "backup")
        storage.restore(other.store, tmp_path / "backup")

    def known(host):
        host.store.publish()
        return [arrive(host, friend)[1] for friend in friends]

    assert known(site) == known(other) == [True] * 4
    outbound.expire(site.database, time.time() + 68 * DAY)
    assert known(site) == [True, False, False, True]
    monkeypatch.setattr(outbound, "MAX_KEYS", 2)  # her login's key, and her address's
    outbound.expire(site.database, time.time())
    assert known(site) == [True, False, False, False]


def test_a_suspect_accounts_recent_mail_counts_for_nothing_until_it_is_cleared(site):
    send(site, "old@partner.example", when=time.time() - 9 * DAY)
    send(site, "victim@partner.example")
    for number in range(7):
        assert accounts.suspects(site.store) == []
        send(site, f"{number}@far.example", score=7)
    send(site, PAT)
    assert [suspect.account for suspect in accounts.suspects(site.store)] == ["ann"]
    assert arrive(site, "old@partner.example")[1]
    assert arrive(site, "victim@partner.example") == arrive(site) == NOTHING
    accounts.clear(site.store, " ANN")
    send(site, PAT)
    assert arrive(site)[1] and accounts.suspects(site.store) == []


def after(account, count, score=None, strangers=1, start=0.0, every=1.0, to=PAT):
    for number in range(count):
        sent = SentMail(start + number * every, "ann", [ANN], [to], score=score)
        account = judge(account, sent, strangers)
    return account


def test_a_few_false_positives_or_reports_of_spam_stop_nobody():
    account = Account("ann", 0.0)
    for day in range(100):
        account = after(after(account, 3, 7.0, start=day * DAY), 10, -3.0, start=day * DAY + 9)
    assert not account.reason
    assert not after(account, 100, 20.0, start=100 * DAY, to="abuse@far.example").reason


def test_a_burst_to_strangers_is_judged_by_the_accounts_own_habit():
    burst = {"count": 6, "strangers": LEAST_STRANGERS // 2, "start": 2 * DAY}
    stopped = after(Account("ann", 0.0), **burst)
    assert "new addresses" in stopped.reason
    assert not after(cleared(stopped, DAY), **burst).reason
    assert not after(after(Account("ann", 0.0), 190), **burst).reason
    assert after(Account("ann", 0.0), 20, score=0.0, strangers=8).reason
    assert not after(Account("ann", 0.0), 2000, every=60.0).reason
