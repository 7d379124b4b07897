"""Learning through the real daemon and the real commands."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from sqlalchemy import select

from spamfilterd.base.files import write_atomically
from spamfilterd.learning.teaching import teach
from spamfilterd.store.schema import builds, messages
from tests.support.daemon import SPAM, Daemon, spamfilter, wait_for
from tests.support.labelled_mail import write_mbox
from tests.support.learning import UNSEEN, Site, invented, learner_pid, several, status


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path, "reject_score = 7.0\n[learning]\nretrain_labels = 60\n") as running:
        yield running


def succeed(daemon, *args, **options):
    result = daemon.cli(*args, **options)
    assert result.returncode == 0, result.stderr + daemon.log
    return result.stdout


def await_score(daemon, raw, wanted):
    """On enough new connections to meet every worker."""
    wait_for(lambda: all(wanted(daemon.score(raw)) for _ in range(8)), "the new score")


def test_learn_corrects_every_worker_without_rejecting_and_forget_undoes_it(daemon):
    message, similar = invented("spam", 1), invented("spam", 1, variant=1)
    before, original = daemon.score(similar), daemon.score(message)
    printed = succeed(daemon, "learn", "spam", "--user", "user@example.net", input=message)
    assert f"learnt as spam, score {original:.1f} -> 8.0" in printed
    await_score(daemon, similar, lambda score: score >= 7)
    assert daemon.send(similar).action == "accept"
    scanned = json.loads(
        succeed(daemon, "scan", "--json", "--user=user@example.net", input=similar)
    )
    assert scanned["score"] == pytest.approx(daemon.score(similar), abs=0.1)
    assert "already learnt" in succeed(
        daemon, "learn", "spam", "--user=User@example.net", input=message
    )
    assert daemon.metric("corrections_total", direction="to_spam") == 1
    assert "user@" in succeed(daemon, "ledger", "list") + succeed(daemon, "ledger", "users")
    assert "No label fits" in daemon.cli("ledger", "list", "--user", "user").stderr
    assert "label 1 by user@" in succeed(
        daemon, "explain", "--user=user@example.net", input=similar
    )
    assert daemon.send(similar, recipients=["bob@example.test"]).headers.get("X-Spam-Flag") is None
    assert "forgotten" in succeed(daemon, "learn", "forget", input=message)
    await_score(daemon, similar, lambda score: score == before)
    assert status(daemon)["ledger"]["spam"] == 0


def test_twenty_commands_at_once_succeed_and_import_nothing_heavy(daemon, monkeypatch):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda raw: succeed(daemon, "learn", "ham", input=raw), several("ham", 20)))
    assert status(daemon)["ledger"]["ham"] == 20
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for command in (["learn", "ham"], ["status"]):
        imports = daemon.cli(*command, input=UNSEEN[0]).stderr
        assert "spamfilterd.base.control" in imports
        assert "numpy" not in imports and "sqlalchemy" not in imports


def test_the_daemon_refits_by_itself_and_the_admin_can_overrule_it(daemon):
    starter = status(daemon)["model"]["id"]
    for kind in ("ham", "spam"):
        teach(daemon.state_dir, kind, several(kind, 40))
    wait_for(lambda: status(daemon)["model"]["source"] == "store", "a refit")
    refitted = status(daemon)["model"]["id"]
    assert daemon.metric("gate_results_total", result="passed") == 1
    with open(f"/proc/{learner_pid(daemon)}/maps") as maps:
        assert not [line for line in maps if "sklearn" in line or "/scipy/" in line]

    def active():
        model = status(daemon)["model"]
        return model["id"], model["pinned"]

    succeed(daemon, "model", "rollback")
    assert active() == (starter, True)
    assert "model resume" in succeed(daemon, "status")
    succeed(daemon, "model", "activate", refitted)
    wait_for(lambda: daemon.send(UNSEEN[0]) and refitted in daemon.log.splitlines()[-1])
    succeed(daemon, "model", "resume")
    assert active() == (refitted, False)
    assert succeed(daemon, "model", "list").splitlines()[-1].startswith("*")
    assert "Undid 40 ham and 40 spam" in succeed(daemon, "ledger", "undo", "--since", "1h")
    assert "No label fits" in daemon.cli("ledger", "undo", "--user", "nobody").stderr
    assert active() == (starter, False)


def test_train_backup_and_restore_beside_the_daemon(daemon, tmp_path):
    ham, spam = (write_mbox(tmp_path / kind, several(kind, 20)) for kind in ("ham", "spam"))
    assert "is live" in succeed(daemon, "train", "--ham", ham, "--spam", spam)
    trained, trained_at = status(daemon)["model"]["id"], time.time()
    assert "on mail held out in training" in succeed(daemon, "status")
    swapped = daemon.cli("train", "--ham", spam, "--spam", ham)
    assert swapped.returncode == 1 and "looks like spam" in swapped.stdout
    succeed(daemon, "ledger", "undo", "--since", str(datetime.fromtimestamp(trained_at)))
    assert status(daemon)["model"]["id"] == trained
    succeed(daemon, "ledger", "backup", tmp_path / "backup")
    succeed(daemon, "learn", "forget", input=invented("ham", 0))
    wait_for(lambda: status(daemon)["model"]["id"] != trained, "the rebuild")
    succeed(daemon, "ledger", "restore", tmp_path / "backup")
    report = status(daemon)
    assert (report["model"]["id"], report["ledger"]["ham"]) == (trained, 20)


def test_after_an_upgrade_it_only_tags_and_alerts_until_it_has_retrained(daemon):
    site = Site(daemon.state_dir)
    trained = site.train(several("ham", 20), several("spam", 20)).model
    daemon.stop()
    with site.database.write() as connection:
        connection.execute(builds.update().values(flavour="format 0, features 0"))
    for path in (daemon.state_dir / "live").glob("*.model"):
        write_atomically(path, b"of another release")
    with site.database, site.database.trainer(wait=True):  # holds the rebuild back
        daemon.start()
        wait_for(lambda: daemon.metric("model_unusable") == 1, "the alert")
        assert daemon.send(SPAM).action == "accept"
        assert "ONLY TAGGING" in succeed(daemon, "status")
    wait_for(lambda: daemon.send(SPAM).action == "reject", "the rebuild")
    assert (status(daemon)["model"]["id"], daemon.metric("model_unusable")) == (trained.id, 0)


def test_a_reload_that_changes_whom_we_believe_reaches_the_learner(daemon):
    daemon.reload('verify = false\ntrusted_verifiers = ["mx.test"]\n')
    verified = b"Authentication-Results: mx.test; dmarc=pass header.from=example.org\n" + UNSEEN[0]
    with Site(daemon.state_dir).database as database:

        def stored_facts():
            teach(daemon.state_dir, "ham", [verified])
            with database.read() as connection:
                return connection.scalar(select(messages.c.facts))

        wait_for(lambda: "pass" in stored_facts(), "the new settings")


def test_a_killed_learner_comes_back_with_its_labels(daemon):
    teach(daemon.state_dir, "spam", UNSEEN[:1])
    killed = learner_pid(daemon)
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: learner_pid(daemon) != killed)
    assert not teach(daemon.state_dir, "spam", UNSEEN[:1]).outcomes[0].changed
    await_score(daemon, UNSEEN[0], lambda score: score >= 5)


def test_without_the_daemon_learn_needs_a_store_and_then_uses_it(daemon, tmp_path):
    missing = spamfilter("learn", "spam", "--state-dir", tmp_path / "typo", input=UNSEEN[0])
    assert missing.returncode == 1 and "no daemon is running" in missing.stderr
    assert "none yet" in spamfilter("status", "--state-dir", tmp_path / "typo").stdout
    assert not (tmp_path / "typo").exists()
    daemon.stop()
    assert "-> 8.0" in succeed(daemon, "learn", "spam", input=UNSEEN[0])
    assert daemon.start().score(UNSEEN[0]) == 8.0


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["ledger", "undo"], "say which labels"),
        (["ledger", "undo", "--user", ""], "--user is empty"),
        (["ledger", "undo", "--since", "last tuesday"], "give an age"),
        (["learn", "spam", "--user", " "], "--user is empty"),
        (["model", "list"], "no store"),
    ],
)
def test_mistakes_get_one_clear_line(tmp_path, args, complaint):
    result = spamfilter("--state-dir", tmp_path, *args)
    assert result.returncode and complaint in result.stderr and "Traceback" not in result.stderr
