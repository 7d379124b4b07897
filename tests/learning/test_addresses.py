"""A forged delivery field must not put one user's labels on a colleague's mail."""

import pwd

import pytest

from spamfilterd.admin.bulk import train_into_store
from spamfilterd.learning.delivery import delivered_to
from spamfilterd.learning.outbound import note_sent
from spamfilterd.learning.records import SentMail
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.selection import Labelled
from tests.support.learning import invented, several
from tests.support.postfix import Postfix

ANN, BOB, SALES = (f"{name}@example.test" for name in ("ann", "bob", "sales"))
ONE, ALIKE = invented("ham", 1), invented("ham", 1, variant=1)
OURS = b"X-Spam-Checker-Version: spamfilterd 0.1 on mx\nX-Spam-Status: No, score=1.0\n"
FORGED = f"Delivered-To: {BOB}\n".encode()


def junk(site, login, *addresses):
    fields = "".join(f"Delivered-To: {address}\n" for address in addresses)
    site.teach("spam", [fields.encode() + ONE], login)


def is_corrected(site, address):
    (assessment,) = site.scored([ALIKE], address)
    return any(piece.kind == "correction" for piece in assessment.evidence)


def send_as(site, login):
    note_sent(site.database, [SentMail(1e9, login, [login], ["friend@example.org"])])


@pytest.mark.parametrize(("ann", "bob"), [(ANN, BOB), ("ann", "bob")])
def test_the_address_of_a_colleague_who_sends_mail_cannot_be_claimed(site, ann, bob):
    send_as(site, ann)
    send_as(site, bob)
    junk(site, ann, ANN, BOB, SALES)
    assert [is_corrected(site, one) for one in (ANN, BOB, SALES)] == [True, False, True]


def test_a_claim_ends_once_the_colleague_is_known(site):
    junk(site, ANN, BOB)
    assert is_corrected(site, BOB)  # so far, it could be her alias
    send_as(site, BOB)
    site.teach("spam", several("spam", 1), "carol@example.test")
    assert not is_corrected(site, BOB)


def test_the_address_of_an_imported_mailbox_cannot_be_claimed(site):
    mail = [
        Labelled("", raw, kind == "spam", owner=BOB)
        for kind in ("ham", "spam")
        for raw in several(kind, 12, 100)
    ]
    train_into_store(site.settings, mail, {}, print)
    junk(site, ANN, BOB, SALES)
    assert [is_corrected(site, one) for one in (BOB, SALES)] == [False, True]


def test_the_address_of_a_system_user_cannot_be_claimed_but_roots_alias_can(site, monkeypatch):
    def account(name):
        uid = {"root": 0, "ann": 1000, "bob": 1001}[name]
        return pwd.struct_passwd((name, "x", uid, uid, "", "/", "/bin/sh"))

    monkeypatch.setattr(pwd, "getpwnam", account)
    addresses = ANN, BOB, "root@example.test", SALES
    junk(site, "ann", *addresses)
    assert [is_corrected(site, one) for one in addresses] == [True, False, True, True]


def test_a_user_whose_login_is_no_address_keeps_the_address_that_she_sends_from(site):
    send_as(site, ANN)  # as webmail does without logging in
    junk(site, "asmith", ANN)
    assert is_corrected(site, ANN)


@pytest.mark.parametrize("senders_fields", [FORGED, FORGED + OURS], ids=["plain", "with a verdict"])
def test_what_the_sender_wrote_is_not_believed_in_unscored_mail(senders_fields):
    with Postfix() as postfix:
        copy = postfix.deliver(senders_fields + ONE, recipients=[SALES])
    found = delivered_to(read_message(copy), ANN)
    assert SALES in found and BOB not in found


@pytest.mark.parametrize("senders_fields", [FORGED, FORGED + OURS], ids=["plain", "with a verdict"])
@pytest.mark.parametrize(
    "entry",
    [
        b"by mx (Postfix, from userid 33)\n\tid 1; d",  # a web form, or a colleague's redirect
        b"from www-data by mx with local (Exim 4.96)\n\tid 1; d",
        b"from x (x [10.0.0.7]) by mx (Postfix) with ESMTPSA id 1; d",
    ],
)
def test_nor_in_mail_that_was_submitted_here(entry, senders_fields):
    raw = f"X-Original-To: {SALES}\nReceived: ".encode() + entry + b"\n" + senders_fields + ONE
    assert delivered_to(read_message(raw), ANN) == [SALES]


def test_the_fields_above_a_content_filter_and_below_it_are_believed():
    raw = (
        b"Received: from mx by imap with LMTP\n\tid 3 for <ann@example.test>; d\n"
        b"Received: from localhost (localhost [127.0.0.1]) by mx (Postfix) with ESMTP id 2; d\n"
        b"Received: from mx ([127.0.0.1]) by localhost (amavis, port 10024) with ESMTP id a; d\n"
        + OURS
        + b"Received: from x (x [192.0.2.1]) by mx with ESMTP id 1 for <sales@example.test>; d\n"
        + FORGED
        + ONE
    )
    assert delivered_to(read_message(raw), ANN) == [SALES]
