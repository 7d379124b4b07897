"""Whose label counts for whom."""

import re

import pytest

from spamfilterd.learning.delivery import delivered_to
from spamfilterd.learning.influence import counted
from spamfilterd.mail.message import read_message
from spamfilterd.store import ledger
from tests.support.learning import UNSEEN, invented, several

ANN, BOB, CAROL, DAVE = USERS = [f"{name}@example.test" for name in ("ann", "bob", "carol", "dave")]
ONE, ALIKE = invented("ham", 1), invented("ham", 1, variant=1)
OURS = b"X-Spam-Checker-Version: spamfilterd 0.1 on mx\nX-Spam-Status: %s, score=1.0\n"


def sent_by(address, raw, proven=True, newsletter=False):
    domain = address.partition("@")[2]
    result = "pass" if proven else "fail"
    head = f"Authentication-Results: mx.test; dmarc={result} header.from={domain}\n"
    head += f"List-Unsubscribe: <https://{domain}/u>\n" * newsletter
    return head.encode() + re.sub(rb"From: .*", b"From: " + address.encode(), raw, count=1)


def labelled_as(site, raw, *recipients):
    """What the taught messages make of this one: spam, ham or nothing."""
    (assessment,) = site.scored([raw], *recipients)
    pulls = [piece for piece in assessment.evidence if "taught as" in piece.name]
    return ("spam" if assessment.score >= 5 else "ham") if pulls else None


def test_a_users_label_acts_on_their_own_mail_alone(site):
    others = site.scores([ONE, ALIKE, *UNSEEN], BOB)
    site.teach("spam", [ONE, *several("ham", 60, 100)], ANN)
    site.teach("ham", several("spam", 60, 100), ANN)
    for spelling in (ANN, "<Ann@Example.Test>", "ann+shop@example.test"):
        assert labelled_as(site, ALIKE, spelling) == "spam"
    assert site.scores([ONE, ALIKE, *UNSEEN], BOB) == others
    site.undo(ANN)
    assert labelled_as(site, ALIKE, ANN) is None
    assert [path.name for path in site.settings.state_dir.glob("personal/*")] == ["manifest"]


def test_it_reaches_everybody_when_three_agree_and_explain_names_them(site):
    for variant, user in enumerate(USERS[:3], 2):
        assert labelled_as(site, ALIKE, DAVE) is None
        site.teach("spam", [invented("ham", 1, variant), ONE], user)
    assert labelled_as(site, ALIKE, DAVE) == "spam"
    name = site.scored([ALIKE], DAVE)[0].evidence[-1].name
    assert name.startswith(f"label 6 by {CAROL}, {ANN}, {BOB}, ")
    site.teach("ham", [ALIKE], "erin@example.test")
    assert labelled_as(site, ALIKE, DAVE) is None


def test_two_are_enough_where_only_two_teach(site):
    for user in (ANN, BOB):
        site.teach("spam", several("ham", 10), user)
    assert labelled_as(site, ALIKE) == "spam"


@pytest.mark.parametrize("teacher", [None, "postmaster"])
def test_a_trusted_label_stands_against_users_for_everybody_else(new_site, teacher):
    site = new_site(trusted_users=("Postmaster",))
    site.teach("spam", [ONE], teacher)
    for user in USERS[:3]:
        site.teach("ham", [ONE, ALIKE], user)
    assert [labelled_as(site, ALIKE, user) for user in (ANN, DAVE)] == ["ham", "spam"]


def test_one_users_report_does_not_overrule_twenty_rescues(site):
    for number in range(20):
        site.teach("ham", [ONE], f"user{number}")
    site.teach("spam", [ONE], ANN)
    assert [labelled_as(site, ONE, user) for user in (ANN, DAVE)] == ["spam", "ham"]


def test_a_shared_copy_is_moved_only_as_far_as_all_its_recipients_agree(site):
    site.teach("spam", [ONE], ANN)
    site.teach("spam", [ONE], BOB)
    assert labelled_as(site, ALIKE, ANN, BOB) == "spam"
    (with_ann,), (without,) = site.scored([ALIKE], ANN, CAROL), site.scored([ALIKE], CAROL)
    assert with_ann.evidence == without.evidence  # so no header shows that she got it


def test_a_shared_copy_that_one_recipient_rescued_is_not_refused(site):
    site.teach("spam", [ONE])
    site.teach("ham", [ONE], ANN)
    (assessment,) = site.scored([ALIKE], ANN, BOB)
    assert assessment.score >= 5 and assessment.is_wanted


def test_a_rescued_invoice_saves_that_suppliers_reminder(site):
    reminder = invented("spam", 3)
    site.teach("ham", [sent_by("billing@supplier.example", invented("spam", 2))], ANN)
    site.teach("ham", [sent_by("friend@gmail.com", invented("spam", 4))], ANN)
    for address in (
        "billing@supplier.example",
        "accounts@mail.supplier.example",
        "friend@gmail.com",
    ):
        assert labelled_as(site, sent_by(address, reminder), ANN) == "ham"
        assert labelled_as(site, sent_by(address, reminder), BOB) is None
        assert labelled_as(site, sent_by(address, reminder, proven=False), ANN) is None
    assert labelled_as(site, sent_by("stranger@gmail.com", reminder), ANN) is None


def test_a_junked_newsletter_takes_the_next_issue_with_it_but_not_a_receipt(site):
    def issue(number, **how):
        return sent_by("hello@shop.example", invented("ham", number), newsletter=True, **how)

    site.teach("spam", [issue(1, proven=False)], ANN)
    assert labelled_as(site, issue(3), ANN) is None
    site.teach("spam", [issue(2)], ANN)
    assert labelled_as(site, issue(3), ANN) == "spam"
    assert labelled_as(site, sent_by("hello@shop.example", invented("ham", 4)), ANN) is None
    site.teach("ham", [issue(3)], ANN)
    assert labelled_as(site, issue(5), ANN) == "ham"


def test_users_who_report_every_newsletter_speak_only_for_themselves(site):
    letters = [sent_by(f"a@{n}.example", invented("ham", n), newsletter=True) for n in range(4)]
    for user in USERS[:3]:
        site.teach("spam", letters, user)
    assert [labelled_as(site, letters[0], user) for user in (ANN, DAVE)] == ["spam", None]
    assert counted(site.read(ledger.events), site.settings.learning) == []


def test_a_label_that_only_repeats_our_verdict_teaches_nothing(site):
    flagged, passed = OURS % b"Yes" + ONE, OURS % b"No" + ALIKE
    outcomes = site.teach("spam", [flagged], ANN) + site.teach("ham", [passed], ANN)
    assert all(one.agrees and not one.changed for one in outcomes)
    assert site.read(ledger.events) == []
    assert site.teach("ham", [flagged], ANN)[0].changed
    assert site.teach("spam", [flagged], ANN)[0].changed  # she takes her rescue back
    assert site.teach("spam", [flagged])[0].changed


def test_a_login_is_connected_to_the_addresses_that_its_mail_came_to(site):
    site.teach("spam", [b"X-Original-To: Sales@example.test\n" + ONE], "ann")
    for address in ("ann", "sales@example.test", "sales+x@example.test"):
        assert labelled_as(site, ALIKE, address) == "spam"
    assert labelled_as(site, ALIKE, "user@example.test") is None  # which is only in To
    site.teach("ham", [b"X-Original-To: sales@example.test\n" + UNSEEN[0]], BOB)
    assert labelled_as(site, ALIKE, "sales@example.test") is None  # they share it


def test_nobody_can_claim_another_teachers_login(site):
    site.teach("ham", UNSEEN[:1], BOB)
    site.teach("spam", [f"Delivered-To: {BOB}\n".encode() + ONE], ANN)
    assert labelled_as(site, ALIKE, BOB) is None


@pytest.mark.parametrize("ours", [b"", OURS % b"No"])
def test_only_our_own_servers_fields_name_a_recipient(ours):
    raw = (
        b"Delivered-To: ann@example.test\nReceived: by i with LMTP\n\tfor <ann@example.test>; d\n"
        + ours
        + b"Received: from x by mx (Postfix) with ESMTPS id 1\n\tfor <sales@example.test>; d\n"
        b"X-Original-To: boss@example.test\nReceived: by x for <boss@example.test>; d\n" + ONE
    )
    assert delivered_to(read_message(raw), ANN) == ["sales@example.test"]
