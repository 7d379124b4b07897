"""What is particular to the pymilter engine. The delivery tests run on it too."""

import os
import signal
import stat
import sys

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.server.milter import pymilter
from tests.support.daemon import MILTER_ENGINES, SPAM, Daemon, spamfilter, wait_for


@pytest.mark.parametrize("version", [(3, 12), (3, 13), (3, 14), (3, 15)])
def test_it_refuses_a_python_that_is_not_shown_to_be_safe(monkeypatch, version):
    monkeypatch.setattr(sys, "version_info", version)
    with pytest.raises(SpamfilterError, match=r"only on Python 3\.11"):
        pymilter.load()


def test_it_names_the_missing_extra(monkeypatch):
    monkeypatch.setattr(sys, "version_info", pymilter.SAFE_PYTHON)
    monkeypatch.setitem(sys.modules, "milter", None)
    with pytest.raises(SpamfilterError, match="needs the extra"):
        pymilter.load()


def test_check_agrees_with_the_daemon(tmp_path):
    config = tmp_path / "spamfilterd.toml"
    config.write_text('milter_engine = "pymilter"')
    result = spamfilter("check", "--config", config, "--state-dir", tmp_path)
    assert (result.returncode == 0) == ("pymilter" in MILTER_ENGINES), result.stderr


@pytest.mark.parametrize("engine", MILTER_ENGINES)
def test_its_socket_outlasts_a_worker_and_a_message_in_flight_outlasts_sigterm(tmp_path, engine):
    with Daemon(tmp_path, learner=False, engine=engine) as daemon:
        workers = daemon.workers
        assert len(workers) == (1 if engine == "pymilter" else 2)
        assert stat.S_IMODE((daemon.sockets / "milter.sock").stat().st_mode) == 0o660
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: daemon.metric("worker_restarts_total") == len(workers))
        os.killpg(daemon.pid, signal.SIGHUP)
        wait_for(lambda: daemon.metric("reloads_total") == 1)
        with daemon.connect() as connection:
            connection.begin(SPAM)
            wait_for(lambda: daemon.metric("messages_in_flight") == 1)
            os.killpg(daemon.pid, signal.SIGTERM)
            wait_for(lambda: not any(daemon.sockets.iterdir()))
            assert connection.finish().headers["X-Spam"] == "Yes"
        assert daemon.process.wait(20) == 0
