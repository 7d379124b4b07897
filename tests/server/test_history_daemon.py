"""The history and the report, through the real daemon and the commands."""

import json
import os
import signal
import stat

import pytest

from tests.support.daemon import HAM, SPAM, Daemon, wait_for

ANN = "ann@example.test"


def listed(daemon, *args):
    done = daemon.cli("history", "--json", *args)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_message_is_kept_with_its_evidence_even_at_a_stop(tmp_path):
    hostile = (
        b"From: J\xf6rg <j@example.org>\nContent-Type: text/plain; charset=latin1\n"
        b"Subject: =?utf-8?q?=1B[31m=00Gr=C3=BC=C3=9Fe=0Ax?= =?utf-7?q?+2AA-?=\n\nA secret body.\n"
    )
    with Daemon(tmp_path, "reject_score = 15.0") as daemon:
        daemon.send(HAM, sender="bounce@example.org", recipients=[ANN], macros={"i": "4Abc"})
        daemon.send(SPAM)
        daemon.send(HAM, macros={"{auth_authen}": "ann"})
        daemon.send(hostile)
        assert daemon.metric("errors_total") == 0
    odd, sent, spam, ham = listed(daemon)
    assert (ham["from"], ham["from_name"], ham["to"]) == ("ada@example.org", "Ada", [ANN])
    assert ham["subject"] == sent["subject"] == "Re: notes from the meeting"
    assert sum(piece["points"] for piece in ham["evidence"]) == pytest.approx(ham["score"])
    assert (spam["action"], spam["tests"]) == ("reject", ["GTUBE"])
    assert (sent["score"], sent["login"], sent["is_outbound"]) == (None, "ann", True)
    assert listed(daemon, "--from", "JÖRG", "--subject", "grüße", "--since", "1h") == [odd]
    assert listed(daemon, "--to", "ANN@") == listed(daemon, "4Abc") == [ham]
    shown = daemon.cli("history").stdout
    assert len(shown.splitlines()) == 4 and "\x1b" not in shown
    why = daemon.cli("history", ham["id"]).stdout
    assert "is under the limit of 5" in why and "the words of the text" in why
    assert "Rejected, because it holds the GTUBE" in daemon.cli("history", spam["id"]).stdout
    unknown = daemon.cli("history", "nothing")
    assert unknown.returncode == 1 and "has no message nothing" in unknown.stderr
    store = daemon.state_dir / "store"
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    assert not any(b"secret body" in path.read_bytes() for path in store.iterdir())


def test_a_trial_is_summed_up_and_no_days_erases_it(tmp_path):
    with Daemon(tmp_path, "observe_only = true") as daemon:
        daemon.send(b"X-Spam-Status: No, score=1\n" + SPAM)
        daemon.send(b"X-Spam-Status: No, score=1\n" + HAM)
        wait_for(lambda: len(listed(daemon)) == 2)
        newest = daemon.cli("history", "--limit", "1")
        assert "the meeting" in newest.stdout and "These are the newest 1." in newest.stderr
        assert (
            "have been delivered, marked" in daemon.cli("history", listed(daemon)[1]["id"]).stdout
        )
        text = daemon.cli("report").stdout
        assert "agree on 1 of 2" in text and "Only spamfilterd calls 1 of them spam" in text
        trial = json.loads(daemon.cli("report", "--json", "--since", "1d").stdout)["trial"]
        assert trial["only_we"]["newest"][0]["would"] == "tag"

        daemon.reload("history_days = 0")
        daemon.send(HAM)
        wait_for(lambda: listed(daemon) == [])
        assert "history_days is 0" in daemon.cli("history").stderr
        files = (daemon.state_dir / "store").iterdir
        wait_for(lambda: not any(b"the meeting" in path.read_bytes() for path in files()))


def test_mail_goes_on_while_the_learner_hangs_and_what_is_dropped_is_counted(tmp_path):
    small = "from spamfilterd.server import record_queue; record_queue.MAX_WAITING = 5"
    with Daemon(tmp_path, workers=1, prelude=small) as daemon:
        (learner,) = set(daemon.children) - set(daemon.workers)
        os.kill(learner, signal.SIGSTOP)
        try:
            assert [daemon.send(SPAM).headers["X-Spam-Flag"] for _ in range(8)] == ["YES"] * 8
        finally:
            os.kill(learner, signal.SIGCONT)
        assert daemon.metric("errors_total", cause="history") == 3
        wait_for(lambda: len(listed(daemon)) == 5)
