"""A private Exim on loopback, from Debian's unpacked package. Its only transport is a Maildir."""

import pwd
import shutil
import subprocess

from tests.support.daemon import PATIENCE_SECONDS
from tests.support.mta import UNPACKED, Mta
from tests.support.require import require

PROGRAM = UNPACKED / "exim/usr/sbin/exim4"
CONFIG = """\
exim_path = {program}
exim_user = nobody
exim_group = nogroup
primary_hostname = mx.example.test
local_interfaces = 127.0.0.1.{port}
spool_directory = {directory}/spool
log_file_path = {directory}/spool/%slog
pid_file_path = {directory}/spool/pid
notifier_socket =
keep_environment =
tls_advertise_hosts =
chunking_advertise_hosts =
host_lookup =
rfc1413_hosts =
spamd_address = {spamd}
acl_smtp_rcpt = accept domains = example.test
acl_smtp_data = check_data

begin acl
check_data:
{acl}
accept

begin routers
everyone:
  driver = accept
  transport = maildir

begin transports
maildir:
  driver = appendfile
  directory = {maildir}
  maildir_format
  user = nobody
{transport}
"""
# Debian's build looks its account up before it reads the configuration.
START = """set -e
mount --bind passwd /etc/passwd
mount --bind group /etc/group
exec setpriv --reuid nobody --regid nogroup --clear-groups {program} -C "$PWD/exim.conf" -bdf
"""


class Exim(Mta):
    """`spamd` is unix:PATH or inet:HOST:PORT. `acl` goes in the DATA ACL, ahead of an accept."""

    def __init__(self, spamd, acl, transport=""):
        require(PROGRAM.exists(), "Exim, as scripts/unpack-mtas provides it")
        namespace = subprocess.run(["unshare", "-m", "true"], capture_output=True)
        require(namespace.returncode == 0, "root and mount namespaces, for a private Exim")
        super().__init__()
        self._process = None
        (self.directory / "spool").mkdir()
        shutil.chown(self.directory / "spool", "nobody", "nogroup")
        nobody = pwd.getpwnam("nobody")
        account = f":x:{nobody.pw_uid}:{nobody.pw_gid}::/:/bin/false\n"
        (self.directory / "passwd").write_text(f"nobody{account}Debian-exim{account}")
        group = f":x:{nobody.pw_gid}:\n"
        (self.directory / "group").write_text(f"nogroup{group}Debian-exim{group}")
        (self.directory / "exim.conf").write_text(
            CONFIG.format(
                program=PROGRAM,
                port=self.port,
                directory=self.directory,
                maildir=self.maildir,
                spamd=spamd.partition(":")[2].replace(":", " "),
                acl=acl,
                transport=transport,
            )
        )

    def start(self):
        with (self.directory / "log").open("wb") as log:
            self._process = subprocess.Popen(
                ["unshare", "-m", "sh", "-c", START.format(program=PROGRAM)],
                cwd=self.directory,
                stdout=log,
                stderr=log,
            )

    def _is_listening(self):
        assert self._process.poll() is None, self.log
        return super()._is_listening()

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE_SECONDS)

    @property
    def log(self):
        paths = [self.directory / "log", *self.directory.glob("spool/*log")]
        return "".join(path.read_text() for path in paths if path.is_file())
