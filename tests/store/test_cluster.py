"""Three real daemons on one PostgreSQL."""

import contextlib
import os
import signal
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import text

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.teaching import teach
from spamfilterd.store import erasure, hosts, ledger, schema
from tests.support.daemon import Daemon, spamfilter, wait_for
from tests.support.learning import UNSEEN, invented, learner_pid, several, status


@pytest.fixture
def cluster(new_site, postgres, tmp_path):
    site = new_site("postgresql")
    config = (
        f'store = "{site.settings.store}"\nstore_password_file = "{postgres.password_file}"\n'
        "[learning]\nretrain_labels = 60\n"
    )
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(tmp_path / n, config, workers=1)) for n in "abc"]
        yield site, daemons
        assert not any("s3cret" in daemon.log for daemon in daemons)


def agree(daemons, mail):
    scores = [[daemon.score(raw) for raw in mail] for daemon in daemons]
    return scores[0] if scores[0] == scores[1] == scores[2] else None


def trainer(daemons):
    """The pid of the child that is fitting a model, and its daemon."""
    for daemon in daemons:
        learner = learner_pid(daemon)
        with contextlib.suppress(OSError):
            for child in Path(f"/proc/{learner}/task/{learner}/children").read_text().split():
                if "/scipy/" in Path(f"/proc/{child}/maps").read_text():
                    return int(child), daemon
    return None


def test_hosts_converge_and_another_takes_over_from_a_dead_trainer(cluster):
    site, daemons = cluster
    for number, daemon in enumerate(daemons):
        teach(daemon.state_dir, "spam", [invented("spam", 100 + number)])
    wait_for(lambda: min(agree(daemons, several("spam", 3, 100)) or [0]) >= 5, "convergence")
    assert len(status(daemons[0])["hosts"]) == 3

    teach(daemons[0].state_dir, "ham", several("ham", 40))
    teach(daemons[1].state_dir, "spam", several("spam", 40))
    _, dead = wait_for(lambda: trainer(daemons), "a trainer")
    os.killpg(dead.pid, signal.SIGKILL)
    dead.stop()
    assert site.state.last_model == 0
    wait_for(lambda: site.state.active == 1, "another host's refit")
    dead.start()

    def models():
        return {status(daemon)["model"]["source"] for daemon in daemons}

    wait_for(lambda: models() == {"store"} and agree(daemons, UNSEEN[15:25]), "the new model")
    # The command is given the state directory alone, and still reaches the shared store.
    assert not spamfilter("model", "rollback", "--state-dir", dead.state_dir).returncode
    wait_for(lambda: models() == {"starter"}, "the rollback")
    assert not daemons[2].cli("ledger", "undo", "--since", "1d").returncode
    wait_for(lambda: max(agree(daemons, several("spam", 3, 100)) or [9]) < 5, "the undo")


def test_an_outage_under_load_leaves_no_message_unscored_and_loses_no_label(cluster, postgres):
    site, daemons = cluster
    acknowledged, refused, replies, stop = [], [], [], threading.Event()

    def send_mail():
        while not stop.wait(0.005):
            replies.extend(daemon.send(UNSEEN[0]) for daemon in daemons[:2])

    def give_labels():
        for number, raw in enumerate(several("spam", 400)):
            try:
                teach(daemons[number % 2].state_dir, "spam", [raw])
                acknowledged.append(raw)
            except SpamfilterError as error:
                refused.append(str(error))
            if stop.wait(0.1):
                return

    with ThreadPoolExecutor() as pool:
        load = [pool.submit(send_mail), pool.submit(give_labels)]
        try:
            wait_for(lambda: len(acknowledged) > 3 and daemons[2].score(acknowledged[0]) >= 5)
            postgres.crash()
            try:
                wait_for(lambda: refused and daemons[0].metric("store_up") == 0, "the outage")
                assert "on hold" in daemons[0].cli("status").stdout
                daemons[2].stop()
                assert daemons[2].start().score(acknowledged[0]) >= 5  # from its cache
                daemons[2].stop()
            finally:
                postgres.start()
            before = len(acknowledged)
            wait_for(lambda: len(acknowledged) > before + 3, "learning to resume")
        finally:
            stop.set()
        for task in load:
            task.result()
    assert replies and all("X-Spam-Status" in reply.headers for reply in replies)
    assert all("cannot use the store" in reason for reason in refused)
    assert not any(outcome.changed for outcome in site.teach("spam", acknowledged))
    daemons[2].start()
    wait_for(lambda: min(agree(daemons, acknowledged) or [0]) >= 5, "the host to catch up")


def test_a_slow_commit_cannot_be_overtaken(new_site):
    slow = new_site("postgresql")
    quick = new_site("postgresql", sharing=slow)
    with ThreadPoolExecutor() as pool:
        with slow.database.write() as connection:
            ledger.record(
                connection, [ledger.Entry("a" * 32, True, None, zlib.compress(UNSEEN[0]), "{}")]
            )
            later = pool.submit(quick.teach, "spam", UNSEEN[1:2])
            waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
            wait_for(lambda: connection.scalar(waiting), "the second writer to queue")
        later.result()
    assert min(quick.scores(UNSEEN[:2])) >= 5


def test_a_silent_host_is_behind_until_it_is_retired(new_site):
    site = new_site("postgresql")
    with site.database.write_quietly() as connection:
        hosts.check_in(connection, Path("/a"), "m1", lag=0)
        hosts.check_in(connection, Path("/b"), "m1", lag=0)
        old = schema.hosts.c.synced - 61
        connection.execute(schema.hosts.update().filter_by(state_dir="/b").values(synced=old))
        first, second = hosts.listed(connection)
        assert (first.behind, second.behind) == (False, True)
        assert hosts.retire(connection, second.name) and not hosts.listed(connection)


def test_a_daemon_finishes_an_erasure_that_a_snapshot_held_up(new_site, postgres, tmp_path):
    site = new_site("postgresql")
    site.teach("spam", UNSEEN[:1])
    config = f'store = "{site.settings.store}"\nstore_password_file = "{postgres.password_file}"\n'
    with Daemon(tmp_path / "daemon", config, workers=1) as daemon:
        with site.database.read() as snapshot:
            ledger.events(snapshot)
            assert erasure.PUT_OFF in daemon.cli("learn", "forget", input=UNSEEN[0]).stderr
            assert site.state.unerased is not None
        wait_for(lambda: site.state.unerased is None, "the erasure")
