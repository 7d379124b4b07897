"""Starting with no settings, and with a set-up that cannot work."""

import grp
import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spamfilterd.admin.milter_client import MilterClient
from tests.support.daemon import SPAM, Daemon, free_port, is_listening, wait_for
from tests.support.require import require

PROGRAM = Path(sys.executable).with_name("spamfilterd")
# Imports first: the checkout and its Python may lie where an ordinary user cannot read.
AS_NOBODY = """
import os, subprocess, time
import encodings.idna, encodings.utf_8_sig, tomllib
import spamfilterd.server.supervisor, spamfilterd.server.learner
from spamfilterd.cli.daemon import main
from spamfilterd.admin.milter_client import probe
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.setgroups([]), os.setgid(65534), os.setuid(65534)
if not (daemon := os.fork()):
    main([])
deadline = time.monotonic() + 60
while (problem := probe("inet:127.0.0.1:8894")) and time.monotonic() < deadline:
    time.sleep(0.05)
os.kill(daemon, 15)
print(problem or "verdict", os.wait()[1])
"""


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="sfd-") as name:
        yield Path(name)


def failure(folder, *args):
    """Start the daemon, expecting one line of complaint."""
    usual = ["--state-dir", folder, "--socket", f"unix:{folder}/m.sock", "--metrics", "off"]
    result = subprocess.run([PROGRAM, *usual, *args], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


def test_an_ordinary_user_needs_no_settings(folder):
    isolated = subprocess.run(["unshare", "-n", "ip", "link"], capture_output=True)
    require(isolated.returncode == 0, "root and a network namespace, to use the default ports")
    shutil.chown(folder, "nobody")
    result = subprocess.run(
        ["unshare", "-n", sys.executable, "-c", AS_NOBODY],
        env={"HOME": str(folder), "PATH": os.environ["PATH"], "SPAMFILTERD_CONFIG": os.devnull},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.stdout == "verdict 0\n", result.stderr
    assert f"state in {folder}/.local/state/spamfilterd" in result.stderr


def test_a_bad_model_or_flag(folder):
    (folder / "bad.model").write_text("not a model")
    assert "not a spamfilterd model" in failure(folder, "--model", folder / "bad.model")
    assert "neither unix:PATH nor inet:HOST:PORT" in failure(folder, "--socket", "8894")
    assert not (folder / "m.sock").exists()


def test_a_port_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        for option in ("--socket", "--metrics", "--spamd"):
            assert f"inet:{address}: Address already in use" in failure(folder, option, address)


def test_a_file_in_the_sockets_place_is_left_alone(folder):
    (folder / "m.sock").write_text("precious")
    assert "not a socket" in failure(folder)
    assert (folder / "m.sock").read_text() == "precious"


def test_a_second_daemon_leaves_the_first_alone(folder, tmp_path):
    with Daemon(tmp_path, learner=False) as first:
        assert "another program is listening" in failure(folder, "--socket", first.socket)
        assert "another spamfilterd is using" in failure(folder, "--state-dir", first.state_dir)
        first.reload("")
        assert first.send(SPAM).headers["X-Spam"] == "Yes"


def test_socket_permissions(tmp_path):
    group = grp.getgrgid(os.getgid()).gr_name
    config = f'socket_group = "{group}"'
    with Daemon(tmp_path, config, spamd="unix", learner=False) as daemon:
        for path in daemon.sockets.iterdir():
            assert (stat.S_IMODE(path.stat().st_mode), path.group()) == (0o660, group)


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_other_loopback_names(tmp_path, host):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        host = "localhost"  # this machine has no IPv6
    address = f"inet:{host}:{free_port()}"
    with (
        Daemon(tmp_path, args=["--socket", address], learner=False),
        MilterClient(address) as client,
    ):
        assert client.send(SPAM).headers["X-Spam"] == "Yes"


def test_mail_that_arrives_while_the_model_loads_waits_and_is_scored(tmp_path):
    prelude = f"""
import os, sys, time
import spamfilterd.cli.daemon
assert "numpy" not in sys.modules
from spamfilterd.server import reloading

def load_engine(settings, real=reloading.load_engine):
    while not os.path.exists("{tmp_path}/go"):
        time.sleep(0.02)
    return real(settings)

reloading.load_engine = load_engine
"""
    daemon = Daemon(tmp_path, prelude=prelude, learner=False)
    with ThreadPoolExecutor(2) as pool:
        starting = pool.submit(daemon.start)
        try:
            wait_for(lambda: is_listening(daemon.sockets / "milter.sock"), "the socket")
            sending = pool.submit(daemon.send, SPAM)
        finally:
            (tmp_path / "go").touch()
        try:
            assert sending.result().headers["X-Spam"] == "Yes"
        finally:
            starting.result().__exit__()
