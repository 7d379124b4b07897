"""A private Postfix on loopback. It reads and changes nothing of the system's."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from tests.support.daemon import PATIENCE_SECONDS, wait_for
from tests.support.mta import REMOTE_CLIENT, Mta
from tests.support.require import require

PATH = f"{os.environ['PATH']}:/usr/sbin"
MAIN_CF = """\
compatibility_level = 3.6
queue_directory = {directory}/queue
data_directory = {directory}/data
maillog_file = {directory}/maillog
maillog_file_prefixes = {directory}
myhostname = mx.example.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
alias_maps =
default_transport = error
relay_transport = error
smtpd_peername_lookup = no
smtpd_authorized_xclient_hosts = 127.0.0.1
smtpd_client_connection_count_limit = 0
local_header_rewrite_clients =
in_flow_delay = 0
message_size_limit = 100000000
virtual_mailbox_limit = 0
virtual_mailbox_domains = example.test
virtual_mailbox_base = {directory}/mail
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:{nobody.pw_uid}
virtual_gid_maps = static:{nobody.pw_gid}
smtpd_milters = {milter}
milter_default_action = tempfail
"""
MASTER_CF = """\
127.0.0.1:{port} inet n - {chroot} - - smtpd
pickup unix n - n 60 1 pickup
cleanup unix n - {chroot} - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
showq unix n - n - - showq
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
virtual unix - n n - - virtual
postlog unix-dgram n - n - 1 postlogd
"""


def without_overridden(main_cf):
    """Keep only the last entry for each parameter.

    Every Postfix process that starts logs a warning about an entry that a later one overrides. So
    does postlogd, to its own socket, which it does not yet read. If the others have filled that
    socket (net.unix.max_dgram_qlen may be 10), it waits for ever, and so does all that logs.
    """
    entries = re.split(r"\n(?=\S)", main_cf.strip())
    return "\n".join({entry.partition("=")[0].strip(): entry for entry in entries}.values())


class Postfix(Mta):
    """`milter` is smtpd_milters. `main_cf` and `master_cf` are added to those files."""

    def __init__(self, milter="", main_cf="", master_cf="", chroot=False):
        require(shutil.which("postfix", path=PATH), "Debian's postfix package")
        super().__init__()
        self.config = self.directory / "etc"
        self.queue = self.directory / "queue"
        self.config.mkdir()
        self.queue.mkdir()
        main = MAIN_CF.format(
            directory=self.directory, milter=milter, nobody=pwd.getpwnam("nobody")
        )
        master = MASTER_CF.format(port=self.port, chroot="y" if chroot else "n")
        for name, text in (
            ("main.cf", without_overridden(main + main_cf)),
            ("master.cf", master + master_cf),
        ):
            (self.config / name).write_text(text + "\n")
            # Postfix waits for a file that was just written to settle.
            os.utime(self.config / name, (time.time() - 60,) * 2)

    def run(self, program, *args, input=None, check=True):
        """Run one of Postfix's commands on this instance, and return its output."""
        env = {**os.environ, "PATH": PATH, "MAIL_CONFIG": str(self.config)}
        result = subprocess.run(
            [program, *args], env=env, input=input, capture_output=True, timeout=PATIENCE_SECONDS
        )
        assert not (check and result.returncode), f"{result.stderr.decode()}\n{self.log}"
        return result.stdout.decode()

    def start(self):
        self.run("postfix", "start")

    def stop(self):
        """Unlike `postfix abort`, this logs nothing first, so it stops a Postfix that is stuck."""
        if self._is_running():
            os.killpg(self.pid, signal.SIGKILL)  # the master leads a group that holds its daemons
            wait_for(lambda: not self._is_running(), "Postfix to stop")

    def _is_running(self):
        try:
            return Path(f"/proc/{self.pid}/cwd").samefile(self.queue)
        except (FileNotFoundError, ProcessLookupError, ValueError):
            return False

    @property
    def pid(self):
        return int((self.queue / "pid/master.pid").read_text())

    @property
    def log(self):
        path = self.directory / "maillog"
        return path.read_text(errors="replace") if path.exists() else ""

    def connect(self, client=REMOTE_CLIENT, login=None):
        session = super().connect(client)
        if client:
            address = f"IPV6:{client}" if ":" in client else client
            claims = f"ADDR={address} PORT=40000" + (f" LOGIN={login}" if login else "")
            assert session.docmd("XCLIENT", claims)[0] == 220
            session.ehlo()
        return session
