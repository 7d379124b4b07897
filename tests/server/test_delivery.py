"""Mail through real Postfix and real Sendmail, on each milter engine, checked where delivered."""

import email
import email.policy
import json
import re

import pytest

from tests.support.daemon import FAULTS, HAM, MILTER_ENGINES, SPAM, Daemon, wait_for
from tests.support.mta import submit
from tests.support.namespaces import in_network_of
from tests.support.postfix import Postfix
from tests.support.sendmail import SOCKET_PARENT, Sendmail, require_sendmail

# The test string scores 1000, and nothing else comes near 100.
CONFIG = """
tag_score = 100
subject_tag = "[SPAM]"
reject_contact = "help@example.test, 100% human"
verifier_name = "filter.example.test"
trusted_relays = ["198.51.100.0/24"]
recipients."strict@example.test".reject_score = 500
recipients."careful@example.test".quarantine_score = 500
"""
FORGED = (
    b"X-Spam-Status: No, forged\nX-Spam-Flag: forged\nx-spam-status: No, forged\n"
    b"X-Spam : forged\nX-SPAM-STATUS: No,\n\tforged\nX-Spamd-Result: forged\n"
)
STRICT = ["strict@example.test"]


@pytest.fixture(scope="module", params=MILTER_ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def postfix(tmp_path_factory, engine):
    with (
        Daemon(
            tmp_path_factory.mktemp("postfix"), CONFIG, prelude=FAULTS, learner=False, engine=engine
        ) as daemon,
        Postfix(daemon.socket, f"non_smtpd_milters = {daemon.socket}") as mta,
    ):
        mta.daemon = daemon
        yield mta


@pytest.fixture(scope="module")
def postfix_over_tcp(tmp_path_factory, engine):
    folder = tmp_path_factory.mktemp("tcp")
    with (
        Daemon(folder, CONFIG, prelude=FAULTS, learner=False, engine=engine, tcp=True) as daemon,
        Postfix(daemon.socket, "milter_mail_macros = {mail_addr}") as mta,
    ):
        mta.daemon = daemon
        yield mta


@pytest.fixture(scope="module")
def sendmail(tmp_path_factory, engine):
    require_sendmail()
    folder = tmp_path_factory.mktemp("sendmail")
    with (
        Daemon(
            folder,
            CONFIG,
            prelude=FAULTS,
            learner=False,
            engine=engine,
            socket_parent=SOCKET_PARENT,
        ) as daemon,
        Sendmail(daemon.socket) as mta,
    ):
        mta.daemon = daemon
        yield mta


@pytest.fixture(params=["postfix", "postfix_over_tcp", "sendmail"])
def mta(request, engine):
    return request.getfixturevalue(request.param)


def parsed(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


def our_fields(raw):
    return sorted(name for name in parsed(raw) if name.lower().startswith("x-spam"))


HAM_FIELDS = ["X-Spam-Checker-Version", "X-Spam-Level", "X-Spam-Status"]


def test_ham_gets_three_fields_and_is_otherwise_unchanged(mta):
    raw = b"Date: Thu, 1 Jan 2026 12:00:00 +0000\n" + HAM
    delivered = mta.deliver(raw)
    assert our_fields(delivered) == HAM_FIELDS
    assert re.search(rb"(?m)^X-Spam-Status: No, score=-?\d+\.\d required=100\.0 ", delivered)
    assert delivered.index(b"X-Spam-Status") < delivered.index(b"Received:")
    assert raw in delivered
    assert b"\r" not in delivered


def test_spam_is_tagged(mta):
    delivered = parsed(mta.deliver(SPAM))
    assert delivered["X-Spam-Status"].startswith("Yes, score=1000.0 required=100.0 tests=GTUBE")
    assert (delivered["X-Spam-Flag"], delivered["X-Spam"]) == ("YES", "Yes")
    assert delivered["X-Spam-Level"] == "*" * 50
    assert delivered.get_all("Subject") == ["[SPAM] A test"]


def test_a_reject_names_the_queue_id_and_the_contact_but_no_score(mta):
    code, text = mta.send(b"X-Case: rejected\n" + SPAM, recipients=STRICT)
    found = re.fullmatch(r"5\.7\.1 .* \(id (\w+)\)\..* help@example\.test, 100% human", text)
    assert (code, bool(found)) == (550, True), text
    assert f"queue_id={found[1]} verdict=spam action=reject" in mta.daemon.log
    mta.deliver(HAM)
    assert not any(b"X-Case: rejected" in raw for raw in mta.messages())


def test_loopback_smtp_is_scored_but_not_rejected(mta):
    assert parsed(mta.deliver(SPAM, recipients=STRICT, client=None))["X-Spam-Flag"] == "YES"


def test_six_forged_fields_are_gone(mta):
    delivered = mta.deliver(FORGED.replace(b"X-Spam :", b"X-Other: kept\nX-Spam :") + HAM)
    assert b"X-Other: kept" in delivered
    assert b"forged" not in delivered
    assert our_fields(delivered) == HAM_FIELDS


def test_results_under_our_name_are_gone_and_others_stay(mta):
    ours = b'Authentication-Results: (a)\n "Filter.Example.Test"; dkim=pass (forged)\n'
    theirs = b"Authentication-Results: other.example; dkim=pass (%d)\n"
    delivered = mta.deliver(ours + theirs % 1 + ours + theirs % 2 + ours + HAM)
    assert b"forged" not in delivered
    assert theirs % 1 + theirs % 2 in delivered


def test_the_header_is_read_as_it_was_sent_with_the_helo_name(mta):
    fields = b"X-Fault: show\nX-Tight:a\nX-Wide:   b  \nX-Tab:\tc\nX-Folded: d\n \te\n"
    mta.deliver(fields + HAM)
    shown = mta.daemon.log.rpartition("shown: ")[2]
    assert repr(fields.replace(b"\n", b"\r\n"))[2:-1] in shown
    assert "helo='mail.example.org'" in shown


def test_messages_on_one_connection_do_not_mix(mta):
    with mta.connect() as session:
        first = submit(session, FORGED + SPAM)
        assert submit(session, SPAM, recipients=STRICT).code == 550
        third = submit(session, HAM)
        fourth = submit(session, SPAM)
    flags = [parsed(mta.delivered(r.queue_id))["X-Spam-Flag"] for r in (first, third, fourth)]
    assert flags == ["YES", None, "YES"]


def test_an_abort_leaves_nothing_behind(mta):
    counted = mta.daemon.metric("messages_total")
    with mta.connect() as session:
        session.mail("sender@example.org")
        session.rcpt("user@example.test")
        session.rset()
        assert submit(session, SPAM, recipients=STRICT).code == 550
        session.mail("sender@example.org")
        session.rcpt("user@example.test")
        assert session.docmd("DATA")[0] == 354
        session.send(SPAM.replace(b"\n", b"\r\n"))
        session.close()
    assert our_fields(mta.deliver(HAM)) == HAM_FIELDS
    wait_for(lambda: mta.daemon.metric("messages_in_flight") == 0)
    assert mta.daemon.metric("messages_total") == counted + 2


def test_eight_bit_headers(mta):
    latin = b"X-Note: caf\xe9 \xff\xfe\n"
    ham = mta.deliver(latin + HAM.replace(b"Re: notes", b"Gr\xfc\xdfe"))
    assert our_fields(ham) == HAM_FIELDS
    assert latin in ham
    assert b"Subject: Gr\xfc\xdfe" in ham
    spam = mta.deliver(SPAM.replace(b"A test", b"Gr\xfc\xdfe"))
    assert parsed(spam)["Subject"] == "[SPAM] Grüße"


def test_an_empty_body(mta):
    assert our_fields(mta.deliver(b"From: ada@example.org\nSubject: Nothing\n\n")) == HAM_FIELDS


def test_spam_with_no_subject_gets_the_tag_as_one(mta):
    assert parsed(mta.deliver(SPAM.replace(b"Subject: A test\n", b"")))["Subject"] == "[SPAM]"


def test_text_after_a_megabyte_is_read(mta):
    head, body = SPAM.split(b"\n\n")
    delivered = mta.deliver(head + b"\n\n" + (b" " * 70 + b"\n") * 15_000 + body)
    assert parsed(delivered)["X-Spam-Flag"] == "YES"


@pytest.mark.parametrize("cause", ["scoring", "callback"])
def test_a_fault_delivers_without_a_verdict(mta, cause):
    before = mta.daemon.metric("errors_total", cause=cause)
    with mta.connect() as session:
        faulty = submit(session, f"X-Fault: {cause}\n".encode() + FORGED + SPAM, recipients=STRICT)
        following = submit(session, HAM)
    assert our_fields(mta.delivered(faulty.queue_id)) == []
    assert our_fields(mta.delivered(following.queue_id)) == HAM_FIELDS
    assert mta.daemon.metric("errors_total", cause=cause) == before + 1
    line = (
        f'queue_id={faulty.queue_id} verdict=error action=accept rule={cause} cause="RuntimeError'
    )
    assert line in mta.daemon.log


def test_the_original_and_the_delivered_copy_scan_to_the_daemons_score(mta):
    original = (
        b"Date: Thu, 1 Jan 2026 12:00:00 +0000\nReceived: from a.example\n\tby b.example\n" + HAM
    )
    queue_id = mta.send(original).queue_id
    logged = re.search(rf"queue_id={queue_id} .* score=(\S+)", mta.daemon.log)[1]
    for raw in (original, mta.delivered(queue_id)):
        score = json.loads(mta.daemon.cli("scan", "--json", input=raw).stdout)["score"]
        assert f"{score:.2f}" == logged


def test_held_mail_is_released_to_the_inbox_with_no_route_configured(mta):
    raw = FORGED + SPAM.replace(b"A test", b"Held") + b".\n.. dots\n"
    queue_id = mta.send(raw, recipients=["careful@example.test"]).queue_id
    result = in_network_of(mta.pid, lambda: mta.daemon.cli("quarantine", "release", queue_id))
    assert result.returncode == 0, result.stderr
    copy = mta.delivered(queue_id)  # by the Received field that stands for the MTA's own
    assert our_fields(copy) == ["X-Spam-Released"] and parsed(copy)["Subject"] == "Held"
    assert copy.partition(b"\n\n")[2].rstrip() == raw.partition(b"\n\n")[2].rstrip()


def test_local_submissions_keep_their_verdict(postfix):
    raw = b"X-Spam-Status: No, earlier\n" + SPAM
    postfix.run("sendmail", "-f", "ada@example.org", *STRICT, input=raw)
    (copy,) = wait_for(lambda: [raw for raw in postfix.messages() if b"No, earlier" in raw])
    assert our_fields(copy) == ["X-Spam-Status"]
    assert "verdict=skipped action=accept rule=local" in postfix.daemon.log


def test_authenticated_mail_is_cleaned_but_not_scored_whatever_the_macro_list(postfix_over_tcp):
    delivered = postfix_over_tcp.deliver(FORGED + SPAM, recipients=STRICT, login="ada")
    assert our_fields(delivered) == []
    assert 'rule=authenticated user="ada"' in postfix_over_tcp.daemon.log


def test_a_trusted_relay_is_not_rejected(postfix):
    assert postfix.send(SPAM, recipients=STRICT, client="198.51.100.7").code == 250
    assert "action=tag score=1000.00 required=100 rule=gtube,trusted_relay" in postfix.daemon.log


def test_postfix_loses_forged_fields_past_every_limit(postfix):
    padding = b"".join(b"X-Padding: %b\n" % (b"a" * 900) for _ in range(1300))
    forged = b"".join(b"X-Spam-%0200d: forged\n" % (n // 2) for n in range(800))
    delivered = postfix.deliver(padding + forged + FORGED + HAM)
    assert b"forged" not in delivered
    assert b"limits=headers" in delivered


def test_sendmail_over_tcp(tmp_path, engine):
    require_sendmail()
    with (
        Daemon(tmp_path, CONFIG, tcp=True, learner=False, engine=engine) as daemon,
        Sendmail(daemon.socket) as mta,
    ):
        assert parsed(mta.deliver(FORGED + SPAM)).get_all("X-Spam-Flag") == ["YES"]


def test_a_client_whose_address_is_withheld_is_scored(tmp_path):
    """libmilter drops such a connection, so this holds for the built-in engine alone."""
    with (
        Daemon(tmp_path, CONFIG, learner=False) as daemon,
        Postfix(daemon.socket) as mta,
        mta.connect(None) as session,
    ):
        assert session.docmd("XCLIENT", "ADDR=[UNAVAILABLE] NAME=[UNAVAILABLE]")[0] == 220
        session.ehlo()
        delivered = mta.delivered(submit(session, FORGED + SPAM, recipients=STRICT).queue_id)
        assert b"forged" not in delivered
        assert parsed(delivered)["X-Spam-Flag"] == "YES"
        assert " client=- " in daemon.log
