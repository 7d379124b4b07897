import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spamfilterd.admin.daemon import ask_reload
from spamfilterd.model.file import load_model, starter_path
from tests.support.daemon import HAM, SPAM, Daemon, spamfilter, wait_for
from tests.support.labelled_mail import write_corpus


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("reload"), learner=False) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared):
    shared.reload("")
    return shared


def test_a_reload_applies_at_once_even_to_a_message_in_flight(daemon):
    workers = daemon.workers
    with daemon.connect() as connection:
        connection.begin(SPAM)
        daemon.config.write_text("reject_score = 15")
        assert daemon.cli("reload").stdout.startswith("reloaded: model ")
        assert connection.finish().action == "reject"
    assert {daemon.send(SPAM).action for _ in range(20)} == {"reject"}
    assert daemon.workers == workers


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("rejct_score = 15", "did you mean 'reject_score'"),
        ("reject_score = 1", "below tag_score"),
        ('store = "mysql://db/spam"', "must look like postgresql://"),
        ('block_files = ["absent"]', "cannot read"),
        ('model = "spamfilterd.toml"', "not a spamfilterd model"),
    ],
)
def test_a_faulty_reload_changes_nothing_and_check_says_the_same(daemon, config, complaint):
    daemon.reload("reject_score = 15")
    daemon.config.write_text(config)
    for command in ("check", "reload"):
        result = daemon.cli(command)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert complaint in result.stderr
    assert daemon.send(SPAM).action == "reject"
    assert daemon.metric("last_reload_successful") == 0


def test_sighup_reloads_even_when_sent_to_every_process(daemon):
    workers, reloads = daemon.workers, daemon.metric("reloads_total", result="ok")
    daemon.config.write_text("quarantine_score = 15")
    os.killpg(daemon.pid, signal.SIGHUP)
    wait_for(lambda: daemon.metric("reloads_total", result="ok") > reloads)
    assert daemon.send(SPAM).action == "discard"
    assert daemon.workers == workers


def test_a_worker_gets_the_lists_that_were_checked_whatever_becomes_of_the_files(tmp_path):
    with Daemon(tmp_path, workers=1, learner=False) as daemon:
        (worker,), listed = daemon.workers, tmp_path / "block"
        listed.write_text("2001:db8::/32\n203.0.113.9\nshady.example\n")
        os.kill(worker, signal.SIGSTOP)
        daemon.reload('block_files = ["block"]\nreject_score = inf')
        listed.write_text("192.0.2.1\nnot an entry\n")
        os.kill(worker, signal.SIGCONT)
        for how in (
            {"client": "2001:db8::1"},
            {"client": "203.0.113.9"},
            {"sender": "a@shady.example"},
        ):
            assert daemon.score(HAM, **how) == 100
        assert daemon.score(HAM) < 100


def test_reloads_leave_no_file_open(tmp_path):
    def open_files_after_reloads():
        for number in range(4):  # each also forks a new learner
            daemon.reload(f"[learning]\nuser_cap = {number + 1}")
            wait_for(lambda: daemon.metric("learner_up"))
            daemon.send(HAM)
        folders = (Path(f"/proc/{pid}/fd") for pid in (daemon.pid, *daemon.workers))
        return sum(path.is_file() for folder in folders for path in folder.iterdir())

    with Daemon(tmp_path, workers=1) as daemon:
        assert open_files_after_reloads() == open_files_after_reloads()


def test_what_needs_a_restart_is_named(daemon):
    assert "restart to change socket_mode" in str(daemon.reload('socket_mode = "0600"'))


def test_reloads_under_load_leave_no_message_unscored(daemon):
    done = threading.Event()

    def send_until_done(_):
        with daemon.connect() as connection:
            while not done.is_set():
                assert "X-Spam-Status" in connection.send(HAM).headers

    with ThreadPoolExecutor(4) as pool:
        senders = pool.map(send_until_done, range(4))
        try:
            for _ in range(15):
                ask_reload(daemon.state_dir)
        finally:
            done.set()
        list(senders)
    assert daemon.metric("errors_total") == 0


def test_a_model_file_is_swapped_and_a_corrupt_one_never_served(tmp_path):
    model, other = tmp_path / "site.model", tmp_path / "other.model"
    shutil.copy(starter_path(), model)
    assert spamfilter("train", *write_corpus(tmp_path), "--output", other).returncode == 0
    with Daemon(tmp_path, args=["--model", model], workers=1, learner=False) as daemon:
        shutil.copy(other, model)
        daemon.reload("")
        mark = f"model={load_model(other).id} "
        assert mark in daemon.send(HAM).headers["X-Spam-Status"]
        assert daemon.metric("model_info", id=load_model(other).id, source="file") == 1

        model.write_bytes(b"spoilt")
        assert daemon.cli("reload").returncode == 1
        (worker,) = daemon.workers
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: daemon.workers not in ([], [worker]))
        assert mark in daemon.send(HAM).headers["X-Spam-Status"]


def test_the_learner_restarts_for_its_own_settings_alone(tmp_path):
    with Daemon(tmp_path) as daemon:
        children = set(daemon.children)
        daemon.reload("tag_score = 6")
        assert set(daemon.children) == children
        daemon.reload("[learning]\nuser_cap = 7")
        wait_for(lambda: set(daemon.children) - children and daemon.metric("learner_up"))
        assert (
            daemon.metric("learner_restarts_total") == daemon.metric("worker_restarts_total") == 0
        )


def test_without_a_daemon_check_works_and_reload_says_so(tmp_path):
    checked = spamfilter("check", "--state-dir", tmp_path)
    assert (checked.returncode, checked.stdout[:3]) == (0, "ok:")
    assert "no daemon is running" in spamfilter("reload", "--state-dir", tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
