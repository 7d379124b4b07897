"""The real daemon, as a private process."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from spamfilterd.admin.daemon import ask_reload
from spamfilterd.admin.milter_client import MilterClient
from spamfilterd.mail.message import GTUBE
from spamfilterd.server.milter.pymilter import SAFE_PYTHON

PATIENCE_SECONDS = 60
MILTER_ENGINES = ["builtin", "pymilter"] if sys.version_info[:2] == SAFE_PYTHON else ["builtin"]
HAM = (
    b"From: Ada <ada@example.org>\nTo: user@example.test\nSubject: Re: notes from the meeting\n"
    b"Message-ID: <notes@example.org>\n\n"
    b"Thanks for the notes. I read the draft and I think the second section is fine.\n"
    b"Could we talk about the patch on Tuesday?\n"
)
SPAM = (
    b"From: tester@example.org\nTo: user@example.test\nSubject: A test\n"
    b"Message-ID: <test@example.org>\n\n" + GTUBE.encode() + b"\n"
)

# A prelude under which an X-Fault field makes the daemon fail in the way that it names.
FAULTS = """
import asyncio, sys, time
from spamfilterd.server import scanner, spool

def read_message(raw, real=scanner.read_message):
    message = real(raw)
    if message.header(b"x-fault") == b"scoring":
        raise RuntimeError("injected")
    if message.header(b"x-fault") == b"hang":
        time.sleep(600)
    if message.header(b"x-fault") == b"slow":
        until = time.monotonic() + 3
        while time.monotonic() < until:
            pass
    return message

def append(self, data, real=spool.Spool.append):
    if b"X-Fault: callback" in data:
        raise RuntimeError("injected")
    real(self, data)

async def gather_facts(self, engine, spool, message, envelope, real=scanner.Scanner._gather_facts):
    if message.header(b"x-fault") == b"show":
        print("shown:", message.raw, envelope, file=sys.stderr, flush=True)
    if message.header(b"x-fault").startswith(b"wait"):
        await asyncio.sleep(float(message.header(b"x-fault")[4:]))
    return await real(self, engine, spool, message, envelope)

scanner.read_message, spool.Spool.append = read_message, append
scanner.Scanner._gather_facts = gather_facts
"""
# Whatever its settings become, a private daemon finds only a closed port in the system's place.
NO_SYSTEM_RESOLVER = """
from spamfilterd.lookups import servers
servers.system_servers = lambda: [servers.parse_dns_server("127.0.0.1:9")]
"""


def wait_for(condition, what="the condition", seconds=PATIENCE_SECONDS, pause=0.02):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(target):
    """`target` is a unix socket's path or a port on loopback."""
    is_port = isinstance(target, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as connection:
        return connection.connect_ex(("127.0.0.1", target) if is_port else str(target)) == 0


class Daemon:
    """A context manager. `config` is TOML, and `prelude` is Python that runs first in the daemon.

    `directory` holds its settings, state and log. Its sockets are in `sockets`, a directory with a
    short name that other users can enter. With `learner`, starting waits for the learner too.
    It verifies no sender unless `config` names `dns_servers`, such as a PrivateDns.
    """

    def __init__(
        self, directory, config="", args=(), *, workers=2, tcp=False, spamd=None, learner=True,
        engine="builtin", prelude="", env=None, launcher=(), socket_parent=None,
    ):  # fmt: skip
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self._sockets = tempfile.TemporaryDirectory(prefix="sfd-", dir=socket_parent)
        self.sockets = Path(self._sockets.name)
        self.sockets.chmod(0o755)
        self.socket = self._address("tcp" if tcp else "unix", "milter.sock")
        self.spamd = self._address(spamd, "spamd.sock") if spamd else "off"
        self.metrics_address = f"127.0.0.1:{free_port()}"
        self.state_dir = self.directory / "state"
        self.config = self.directory / "spamfilterd.toml"
        self.engine = engine
        self._write_config(config)
        self.log_path = self.directory / "daemon.log"
        self.process = None
        self._waits_for_learner = learner
        self._env = {**os.environ, **(env or {})}
        self._command = [
            *launcher, sys.executable, "-c",
            f"{prelude}\n{NO_SYSTEM_RESOLVER}\nfrom spamfilterd.cli.daemon import main\nmain()",
            "--config", self.config, "--state-dir", self.state_dir, "--socket", self.socket,
            "--spamd", self.spamd, "--metrics", self.metrics_address, "--workers", str(workers),
            *args,
        ]  # fmt: skip

    def _write_config(self, config):
        engine = "" if self.engine == "builtin" else f'milter_engine = "{self.engine}"\n'
        is_chosen = re.search(r"(?m)^\s*(?:dns_servers|verify)\s*=", config)
        self.config.write_text(engine + ("" if is_chosen else "verify = false\n") + config)

    def _address(self, kind, name):
        return f"inet:127.0.0.1:{free_port()}" if kind == "tcp" else f"unix:{self.sockets / name}"

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_error):
        self.stop()
        self._sockets.cleanup()

    def start(self):
        """Start, or start again after `stop`."""
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stderr=log, env=self._env, start_new_session=True
            )

        def is_ready():
            assert self.process.poll() is None, f"the daemon ended:\n{self.log}"
            learner = self.state_dir / "learner.sock"
            return self.get("/healthz")[0] == 200 and (
                not self._waits_for_learner or (learner.exists() and self.metric("learner_up") == 1)
            )

        wait_for(is_ready, "the daemon")
        return self

    def stop(self):
        """Returns the exit status."""
        if self.process.poll() is None:
            self.process.terminate()
        try:
            return self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
            raise

    @property
    def pid(self):
        return self.process.pid

    @property
    def children(self):
        text = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in text.split()]

    @property
    def workers(self):
        """Their pids."""
        return [pid for pid in self.children if _name(pid) == "spamfilterd-w"]

    @property
    def log(self):
        return self.log_path.read_text()

    def connect(self, client="192.0.2.1", **options):
        return MilterClient(self.socket, client, **options)

    def send(self, raw, client="192.0.2.1", port=40000, **envelope):
        with self.connect(client, port=port) as connection:
            return connection.send(raw, **envelope)

    def score(self, raw, **envelope):
        """As the header shows it, to one decimal."""
        status = self.send(raw, **envelope).headers["X-Spam-Status"]
        return float(status.split("score=")[1].split()[0])

    def get(self, path):
        """The HTTP status and text; 0 if nothing answers."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{self.metrics_address}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError as error:
            return 0, str(error)

    def metric(self, name, **labels):
        """The sum of the samples with these labels. The spamfilterd_ prefix is optional."""
        name = "spamfilterd_" + name.removeprefix("spamfilterd_")
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert values, f"there is no metric {name} {labels}"
        return sum(values)

    def cli(self, *args, input=None):
        """Run `spamfilter` on this daemon's settings. Output is text; `input` is bytes."""
        place = ["--config", self.config, "--state-dir", self.state_dir]
        return spamfilter(*place, *args, input=input)

    def reload(self, config):
        self._write_config(config)
        return ask_reload(self.state_dir)


def spamfilter(*args, input=None, env=None):
    command = [sys.executable, "-c", "from spamfilterd.cli.main import main; main()", *args]
    result = subprocess.run(
        command,
        input=input or b"",
        capture_output=True,
        timeout=300,
        env={**os.environ, **(env or {})},
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def _name(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""
