"""The starter's verdicts, on invented mail that it was not trained on."""

from pathlib import Path

import pytest

from spamfilterd.checks.facts import Facts
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS
from spamfilterd.settings.load import load_settings

CASES = Path(__file__).parent / "verdicts"
ENGINE = Engine(load_settings(CASES / "settings.toml", state_dir=Path("/nonexistent")))
FAILED = Facts(dkim="none", spf="fail", spf_domain="example.com", dmarc="fail")
UNPROVEN = Facts(dkim="none", spf="none", dmarc="none")
SCAM = (
    "Dear friend, I am the auditor of a bank and need your help to transfer the sum of 25 million "
    "US dollars of a deceased customer. Reply with your full name and phone number to claim your "
    "share of the fund. This transaction is 100% risk free and strictly confidential."
)
PROSE = (
    "I rebuilt the driver with the patch from Tuesday, and the second test still fails when the "
    "buffer wraps around. Could you look at the log before our meeting? The draft of the minutes "
    "is in the usual folder, and I have moved the review of chapter three to the afternoon. "
)


def assessed(author, subject, text, facts=UNPROVEN, more="", detailed=False):
    raw = f"From: {author}\nTo: ann@example.com\nSubject: {subject}\n{more}\n{text}\n"
    return ENGINE.assess(read_message(raw.encode()), Envelope(), facts, detailed)


@pytest.mark.parametrize("path", sorted(CASES.glob("*.eml")), ids=lambda path: path.stem)
def test_verdicts(path):
    message = read_message(path.read_bytes())
    score = ENGINE.assess_stored(message).score
    assert (score >= SPAM_POINTS) == path.name.startswith("spam")
    assert ENGINE.assess_stored(message, detailed=True).score == pytest.approx(score)


@pytest.mark.parametrize("path", sorted(CASES.glob("ham*.eml")), ids=lambda path: path.stem)
def test_honest_mail_is_safe_when_its_authentication_is_unknown(path):
    assert ENGINE.assess(read_message(path.read_bytes()), Envelope(), Facts()).score < SPAM_POINTS


@pytest.mark.parametrize("facts", [FAILED, UNPROVEN, Facts()], ids=["failed", "none", "unknown"])
@pytest.mark.parametrize(
    ("author", "subject", "text", "more"),
    [
        ("MFP_3F <scanner@example.com>", "Scanned image", "Please open the attached document.", ""),
        ("Printer <p2210@example.com>", "TONER LOW", "Order toner: http://192.168.1.40/toner", ""),
        ("Cron Daemon <root@web1.example.com>", "Cron <root@web1> backup", "Done in 40 s.", ""),
        (
            "Web Server <www-data@example.com>",
            "New message from the contact form",
            "Hello, could you send me a quote for twelve chairs? Thanks",
            "Reply-To: visitor@gmail.com\n",
        ),
    ],
)
def test_a_sites_own_machines_are_not_junked_for_lack_of_proof(author, subject, text, more, facts):
    assert assessed(author, subject, text, facts, more).score < SPAM_POINTS


def test_the_same_words_are_honest_from_the_firm_and_phishing_from_a_stranger():
    text = "We noticed a new sign-in. Please verify your account now: https://{}/verify"
    signed = Facts(dkim="pass", dkim_domains=("paypal.com",))
    real = assessed("PayPal <service@paypal.com>", "Verify", text.format("www.paypal.com"), signed)
    signed = Facts(dkim="pass", dkim_domains=("notice-hub.example",))
    fake = assessed("PayPal <a@notice-hub.example>", "Verify", text.format("a.web.app"), signed)
    assert real.score < 0 and fake.score >= SPAM_POINTS
    assert {"NAME_BORROWS_BRAND", "LINK_SHARED_HOST"} <= set(fake.tests)


def test_the_starter_alone_never_reaches_the_reject_score():
    author, link = "Maria Schmidt PayPal <a@xkqzvbt.top>", " http://203.0.113.7/"
    worst = assessed(author, "URGENT!! ann@example.com", SCAM + link, FAILED, detailed=True)
    milder = assessed("Bank <a@xkqzvbt.top>", "URGENT", SCAM + link)
    assert SPAM_POINTS < milder.score < worst.score < REJECT_POINTS
    assert "caution" in {piece.kind for piece in worst.evidence}


@pytest.mark.parametrize("layout", ["{prose} {scam}", "{scam} {prose}", "{long} {scam} {long}"])
def test_honest_prose_does_not_hide_a_scam(layout):
    text = layout.format(prose=PROSE * 11, long=PROSE * 50, scam=SCAM * 3)
    padded = assessed("Auditor <a@mailbox.example>", "Business proposal", text)
    assert padded.score >= SPAM_POINTS and "SPAM_PASSAGE" in padded.tests


def test_doubtful_text_counts_against_a_message_but_never_for_it():
    def score(shown, outlook_only):
        page = f"<p>{shown}</p><!--[if mso]><p>{outlook_only}</p><![endif]-->"
        return assessed("A <a@mailbox.example>", "Hi", page, more="Content-Type: text/html\n").score

    assert score(SCAM, PROSE) >= score(SCAM, "")
    assert score(PROSE, SCAM) > score(PROSE, "") + 3


def test_a_bounce_of_honest_mail_with_a_link_is_ham():
    text = f"Your message could not be delivered: user unknown. {PROSE} https://wiki.example/a"
    author = "Mail Delivery System <MAILER-DAEMON@far.example>"
    assert assessed(author, "Undelivered Mail Returned to Sender", text).score < SPAM_POINTS
