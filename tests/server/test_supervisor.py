"""Workers that die or hang, stopping, health and systemd."""

import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.daemon import FAULTS, HAM, SPAM, Daemon, is_listening, wait_for


def test_killed_children_are_replaced_and_counters_survive(tmp_path):
    with Daemon(tmp_path) as daemon:
        daemon.send(HAM)
        killed = daemon.children
        assert len(killed) == 3
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: len(set(daemon.children) - set(killed)) == 3, "new children")
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"
        assert daemon.metric("messages_total") == 2
        assert daemon.metric("worker_restarts_total", reason="died") == 2
        assert daemon.metric("learner_restarts_total") == 1
        wait_for(lambda: daemon.metric("learner_up") == 1)


def test_a_worker_that_keeps_dying_is_restarted_ever_more_slowly(tmp_path):
    prelude = f"""
import os
from spamfilterd.server import children, worker
children.STEADY_SECONDS = 600
real = worker.Worker.run
worker.Worker.run = lambda *a: 1 / 0 if os.path.exists("{tmp_path}/broken") else real(*a)
"""
    with Daemon(tmp_path, prelude=prelude, workers=1, learner=False) as daemon:
        (tmp_path / "broken").touch()
        os.kill(daemon.workers[0], signal.SIGKILL)
        wait_for(lambda: "starts in 0.8 s" in daemon.log)
        (tmp_path / "broken").unlink()
        assert re.findall(r"starts in (\S+) s", daemon.log)[:4] == ["0.1", "0.2", "0.4", "0.8"]
        assert "worker 1 failed: ZeroDivisionError" in daemon.log
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"


def test_a_hang_lets_the_message_pass_and_the_worker_is_replaced(tmp_path):
    with Daemon(tmp_path, "stuck_seconds = 4", prelude=FAULTS, workers=1, learner=False) as daemon:
        reply = daemon.send(b"X-Fault: hang\nX-Spam: No\n" + SPAM)
        assert (reply.action, reply.headers, reply.removed) == ("accept", {}, [("x-spam", 1)])
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"  # it waits for the next worker
        assert "worker 1 is stuck" in daemon.log
        assert daemon.metric("errors_total", cause="timeout") == 1
        assert daemon.metric("worker_restarts_total", reason="stuck") == 1


def test_a_stopped_worker_blocks_neither_mail_nor_a_reload_and_is_replaced(tmp_path):
    with Daemon(tmp_path, learner=False) as daemon:
        stopped = daemon.workers[0]
        os.kill(stopped, signal.SIGSTOP)
        wait_for(lambda: "\nState:\tT" in Path(f"/proc/{stopped}/status").read_text())
        daemon.reload("stuck_seconds = 3\nreject_score = 15")
        assert daemon.send(SPAM).action == "reject"
        wait_for(lambda: stopped not in daemon.workers and len(daemon.workers) == 2)
        assert {daemon.send(SPAM).action for _ in range(20)} == {"reject"}


@pytest.mark.parametrize("tcp", [False, True])
def test_sigterm_lets_a_message_in_flight_finish(tmp_path, tcp):
    with Daemon(tmp_path, tcp=tcp) as daemon, daemon.connect() as busy, daemon.connect():
        target = int(daemon.socket.rpartition(":")[2]) if tcp else daemon.socket[5:]
        children = daemon.children
        busy.begin(SPAM)
        wait_for(lambda: daemon.metric("messages_in_flight") == 1)
        os.killpg(daemon.pid, signal.SIGTERM)
        wait_for(lambda: not is_listening(target), "the socket to close")
        time.sleep(1.5)  # longer than an idle connection is given
        assert busy.finish().headers["X-Spam"] == "Yes"
        assert daemon.process.wait(20) == 0  # though both connections are still open
        assert not any(Path(f"/proc/{pid}").exists() for pid in children)
        assert list(daemon.sockets.iterdir()) == []
        assert "error" not in daemon.log


def test_draining_has_a_deadline(tmp_path):
    with (
        Daemon(tmp_path, "drain_seconds = 1", learner=False) as daemon,
        daemon.connect() as stalled,
    ):
        stalled.begin(HAM)
        wait_for(lambda: daemon.metric("messages_in_flight") == 1)
        assert daemon.stop() == 0
        assert "unfinished messages: 1" in daemon.log


def test_children_end_with_a_killed_supervisor_and_a_successor_starts(tmp_path):
    with Daemon(tmp_path) as daemon:
        children = daemon.children
        daemon.process.kill()
        wait_for(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in children))
        daemon.start()
        assert daemon.send(SPAM).headers["X-Spam"] == "Yes"


def test_health_and_the_watchdog_rest_on_a_real_probe(tmp_path):
    name = f"@sfd-notify-{os.getpid()}"
    environment = {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "400000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + name[1:])
        systemd.settimeout(60)
        with Daemon(tmp_path, env=environment, learner=False) as daemon:
            assert systemd.recv(200).startswith(b"READY=1\n")
            assert systemd.recv(200) == b"WATCHDOG=1"
            assert daemon.metric("messages_total") == 0
            assert daemon.get("/other")[0] == 404

            (daemon.sockets / "milter.sock").rename(daemon.sockets / "moved")
            wait_for(lambda: daemon.get("/healthz") == (503, "No such file or directory\n"))
            assert daemon.metric("healthy") == 0
            systemd.settimeout(1.5)
            deadline = time.monotonic() + 20
            with pytest.raises(TimeoutError):
                while time.monotonic() < deadline:  # past those that were waiting, silence
                    systemd.recv(200)

            systemd.settimeout(60)
            (daemon.sockets / "moved").rename(daemon.sockets / "milter.sock")
            assert systemd.recv(200) == b"WATCHDOG=1"
            daemon.process.terminate()
            wait_for(lambda: systemd.recv(200) == b"STOPPING=1")


def test_workers_load_no_training_or_database_library(tmp_path):
    with Daemon(tmp_path) as daemon:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(daemon.send, [HAM] * 20))
        for pid in daemon.workers:
            libraries = Path(f"/proc/{pid}/maps").read_text()
            assert "numpy" in libraries
            assert not re.search(r"/sklearn/|/scipy/|/sqlalchemy/|_sqlite3", libraries)
