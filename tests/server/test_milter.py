"""The milter front end, spoken to directly."""

import re
import shlex
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from spamfilterd.admin.milter_client import probe
from tests.support.daemon import FAULTS, HAM, SPAM, Daemon, wait_for

CONFIG = "tag_score = 100\nreject_score = 500\n"
FORGED = b"X-Spam-Flag: YES\n"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("milter"), prelude=FAULTS, learner=False) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared):
    shared.reload(CONFIG)
    return shared


def last_line(daemon):
    return dict(word.split("=", 1) for word in shlex.split(daemon.log.splitlines()[-1]))


def test_one_log_line_explains_a_message(daemon):
    recipients = ["a@example.test", "postmaster@example.test"]
    daemon.send(SPAM, sender="s@example.org", recipients=recipients, macros={"i": "4F2A"})
    line = last_line(daemon)
    assert float(line.pop("ms")) >= 0
    assert abs(datetime.fromisoformat(line.pop("time")).timestamp() - time.time()) < 600
    assert daemon.metric("model_info", id=line.pop("model"), source="starter") == 1
    assert line == {
        "queue_id": "4F2A",
        "verdict": "spam",
        "action": "tag",
        "score": "1000.00",
        "required": "100",
        "rule": "gtube,recipients_differ",
        "tests": "GTUBE",
        "size": str(len(SPAM) + SPAM.count(b"\n")),
        "client": "192.0.2.1",
        "message_id": "<test@example.org>",
        "from": "s@example.org",
        "nrcpt": "2",
        "to": ",".join(recipients),
    }


def test_text_from_mail_stays_text_in_the_log(daemon):
    lines = daemon.log.count("\n")
    raw = b'Message-ID: <a" action=reject\n \x1b[2J\xff' + "\u2028".encode() * 2000 + b">\n\nHello"
    hostile = '"\n\udcff' * 500
    daemon.send(raw, sender=hostile, recipients=[hostile] * 20, macros={"i": "A\n B"})
    line = daemon.log.splitlines()[-1]
    assert daemon.log.count("\n") == lines + 1
    assert (line.isascii(), line.isprintable(), len(line) < 4096) == (True, True, True)
    assert (last_line(daemon)["queue_id"], last_line(daemon)["action"]) == ("AB", "accept")


def test_a_login_that_is_not_utf8_still_counts(daemon):
    reply = daemon.send(FORGED + SPAM, macros={"{auth_authen}": "j\udcfcrgen"})
    assert (reply.action, reply.headers, reply.removed) == ("accept", {}, [("x-spam-flag", 1)])


def test_an_ipv6_client_is_rejected(daemon):
    assert daemon.send(SPAM, client="2001:db8::1").action == "reject"
    assert last_line(daemon)["client"] == "2001:db8::1"


def test_counters_add_up_over_the_workers_and_leave_out_probes(daemon):
    names = ["messages_total", "score_count", "scan_seconds_count", "message_bytes_count"]
    before = [daemon.metric(name) for name in names]
    rejected = daemon.metric("messages_total", verdict="spam", action="reject")
    with ThreadPoolExecutor(8) as pool:
        actions = [reply.action for reply in pool.map(daemon.send, [HAM, HAM, SPAM] * 100)]
    assert probe(daemon.socket) == ""
    assert actions == ["accept", "accept", "reject"] * 100
    assert [daemon.metric(name) for name in names] == [count + 300 for count in before]
    assert daemon.metric("messages_total", verdict="spam", action="reject") == rejected + 100
    assert daemon.metric("score_bucket", le="+Inf") == before[1] + 300


def test_an_aborted_message_is_forgotten(daemon):
    with daemon.connect() as connection:
        connection.begin(FORGED + SPAM)
        connection.abort()
        reply = connection.send(HAM)
    assert (reply.action, reply.removed) == ("accept", [])


def test_garbage_costs_no_worker(daemon):
    workers = daemon.workers
    for junk in (b"GET / HTTP/1.0\r\n\r\n", b"\xff" * 64, b"\0\0\0\1E", b"\0\0\0\x0dO\0\0"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(daemon.socket.removeprefix("unix:"))
            connection.sendall(junk)
    assert daemon.send(SPAM).action == "reject"
    wait_for(lambda: daemon.metric("connections") == 0)
    assert daemon.workers == workers


def test_tempfail_is_the_admins_choice(daemon):
    daemon.reload(CONFIG + 'on_error = "tempfail"')
    reply = daemon.send(b"X-Fault: scoring\n" + HAM)
    assert (reply.action, reply.text[:9]) == ("tempfail", "451 4.3.0")
    assert daemon.metric("messages_total", verdict="error", action="tempfail") == 1
    local = daemon.send(b"X-Fault: callback\n" + HAM, client="127.0.0.1", port=0)
    assert local.action == "accept"


def test_observe_only_changes_nothing_and_logs_both_verdicts(daemon):
    daemon.reload(CONFIG + 'observe_only = true\nsubject_tag = "[SPAM]"\non_error = "tempfail"')
    reply = daemon.send(b"X-Spam-Status: No, score=1.2\n" + SPAM)
    assert (reply.action, reply.headers, reply.removed) == ("accept", {}, [])
    expected = {"verdict": "spam", "action": "accept", "would": "reject", "other": "ham"}
    assert expected.items() <= last_line(daemon).items()
    assert last_line(daemon)["other_header"] == "No, score=1.2"
    daemon.send(b"X-Spam: Yes\n" + HAM)
    assert (last_line(daemon)["verdict"], last_line(daemon)["other"]) == ("ham", "spam")
    assert daemon.send(b"X-Fault: scoring\n" + HAM).action == "accept"
    assert daemon.get("/healthz")[0] == 200


@pytest.mark.parametrize(("wanted", "action"), [("log", "accept"), ("hold", "quarantine")])
def test_outbound_mail_is_never_tagged(daemon, wanted, action):
    daemon.reload(f'outbound_action = "{wanted}"\nsubject_tag = "[SPAM]"')
    reply = daemon.send(SPAM, macros={"{auth_authen}": "ada"})
    assert (reply.action, reply.headers) == (action, {})
    assert {"verdict": "spam", "user": "ada"}.items() <= last_line(daemon).items()


def test_lists_reach_the_workers(daemon):
    (daemon.directory / "block").write_text("203.0.113.0/24\n")
    daemon.reload(CONFIG + 'block_files = ["block"]')
    status = daemon.send(HAM, client="203.0.113.9").headers["X-Spam-Status"]
    assert re.match(r"Yes, score=100\.0 .* tests=BLOCKLIST", status)
    assert last_line(daemon)["rule"] == "block:203.0.113.9"
