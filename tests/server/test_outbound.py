"""Correspondents and stolen accounts, through the real daemon, Postfix and OpenDKIM."""

from spamfilterd.learning.records import SentMail
from spamfilterd.server import record_queue
from spamfilterd.server.record_queue import RecordQueue
from tests.support.daemon import HAM, SPAM, Daemon, wait_for
from tests.support.learning import status
from tests.support.opendkim import opendkim
from tests.support.postfix import Postfix
from tests.support.signing import _keys, key_records, oracle_passes

ANN = "ann@example.test"


def test_mail_that_is_not_scored_still_makes_a_correspondent_who_is_never_rejected(tmp_path):
    config = 'trusted_verifiers = ["mx.test"]\ntag_score = -90.0\nreject_score = -80.0\n'
    proven = b"Authentication-Results: mx.test; dmarc=pass header.from=example.org\n" + HAM
    with Daemon(tmp_path, config) as daemon:
        assert daemon.send(proven, recipients=[ANN]).action == "reject"
        login = {"{auth_authen}": "ann"}
        daemon.send(
            b"Subject: hi\n\nHi.\n", sender=ANN, recipients=["ada@example.org"], macros=login
        )
        wait_for(lambda: daemon.send(proven, recipients=[ANN]).action == "accept")
        assert "rule=authenticated" in daemon.log and "CORRESPONDENT" in daemon.log
        assert daemon.send(HAM, recipients=[ANN]).action == "reject"


def test_a_stolen_account_is_held_until_cleared_and_released_mail_is_signed(tmp_path):
    key = tmp_path / "key"
    key.write_bytes(_keys("rsa")[0])
    signing = f"Mode s\nDomain example.org\nSelector rsa\nKeyFile {key}\nRequireSafeKeys no"
    config = 'outbound_action = "hold"\noutbound_score = 2000.0\n'  # which no message reaches
    with (
        Daemon(tmp_path, config, tcp=True) as daemon,
        opendkim(tmp_path / "conf", f"{signing}\nInternalHosts 192.0.2.1", {}) as signer,
        Postfix(f"{signer}, {{ {daemon.socket}, default_action=accept }}") as postfix,
    ):

        def is_held(sent):
            line = wait_for(lambda: [x for x in daemon.log.splitlines() if sent.queue_id in x])
            return "action=quarantine" in line[0]

        held = [is_held(postfix.send(SPAM, login="ann")) for _ in range(15)]
        assert not any(held[:5]) and held[-1]
        honest = postfix.send(HAM, login="ann")
        assert is_held(honest) and not is_held(postfix.send(HAM, login="bob"))
        assert not is_held(postfix.send(SPAM, recipients=["abuse@example.test"], login="ann"))
        assert daemon.metric("suspect_accounts") == 1 and "seems to be stolen" in daemon.log
        assert "ann seems STOLEN" in daemon.cli("status").stdout
        assert "ann: much of" in daemon.cli("account", "list").stdout

        assert "is not suspect" in daemon.cli("account", "clear", "bob").stderr
        assert daemon.cli("account", "clear", "ann").returncode == 0
        assert not is_held(postfix.send(HAM, login="ann"))
        assert status(daemon)["suspect_accounts"] == []
        postfix.run("postsuper", "-H", honest.queue_id)
        postfix.run("postqueue", "-i", honest.queue_id)
        assert oracle_passes(postfix.delivered(honest.queue_id), key_records("example.org"))

        assert "not signed" not in daemon.cli("doctor", "--postfix-config", postfix.config).stdout
        postfix.run("postconf", "-e", f"smtpd_milters = {daemon.socket}, unix:opendkim.sock")
        assert "not signed" in daemon.cli("doctor", "--postfix-config", postfix.config).stdout


def test_records_wait_for_the_learner_up_to_a_limit(tmp_path, monkeypatch):
    room = 30
    monkeypatch.setattr(record_queue, "MAX_WAITING", room)
    monkeypatch.setattr(record_queue, "RETRY_SECONDS", 0.05)
    daemon = Daemon(tmp_path, workers=1)
    queue = RecordQueue(daemon.state_dir)
    kept = [
        queue.put(SentMail(1.0 + number, f"user{number // 10}", [ANN], ["a@b.example"], score=9.0))
        for number in range(room + 10)
    ]
    assert kept == [True] * room + [False] * 10
    with daemon:
        wait_for(lambda: len(status(daemon)["suspect_accounts"]) == 3, "the records")
