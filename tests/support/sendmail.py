"""A private Sendmail, from Debian's unpacked packages.

It has its own host name and hosts file, so it asks no DNS. With a milter on a unix socket it also
has its own network, in which a test can connect from an address that is not loopback. Sendmail
refuses a socket below a world-writable directory: give the Daemon `socket_parent=SOCKET_PARENT`.
"""

import os
import socket
import subprocess

from tests.support.daemon import PATIENCE_SECONDS, wait_for
from tests.support.mta import REMOTE_CLIENT, UNPACKED, Mta
from tests.support.namespaces import in_network_of
from tests.support.require import require

ROOT = UNPACKED / "sendmail"
PROGRAM = ROOT / "usr/libexec/sendmail/sendmail"
SOCKET_PARENT = "/run"
MC = """\
OSTYPE(`linux')
define(`QUEUE_DIR', `{directory}/queue')
define(`confPID_FILE', `{directory}/sendmail.pid')
define(`STATUS_FILE', `{directory}/statistics')
define(`ALIAS_FILE', `')
define(`confSERVICE_SWITCH_FILE', `{directory}/service.switch')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confTO_IDENT', `0')
define(`confDEF_USER_ID', `nobody:nogroup')
define(`confQUEUE_LA', `1000')
define(`confREFUSE_LA', `1000')
FEATURE(`nocanonify')
FEATURE(`accept_unresolvable_domains')
FEATURE(`no_default_msa')
LOCAL_DOMAIN(`example.test')
define(`SMART_HOST', `local:nobody')
DAEMON_OPTIONS(`Addr=127.0.0.1, Port={port}, Name=MTA')
{filters}
define(`LOCAL_MAILER_PATH', `{directory}/deliver')
define(`LOCAL_MAILER_ARGS', `deliver $u')
MODIFY_MAILER_FLAGS(`LOCAL', `lsDFMn9')
MAILER(`local')
"""
DELIVER = """#!/bin/sh
name=$(date +%s%N).$$
cat >"{maildir}/tmp/$name" && mv "{maildir}/tmp/$name" "{maildir}/new/"
"""
START = """set -e
hostname mx.example.test
mount --bind hosts /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
{network}
exec {program} -C "$PWD/sendmail.cf" -bD
"""
OWN_NETWORK = f"ip link set lo up; ip address add {REMOTE_CLIENT}/32 dev lo"


def require_sendmail():
    require(PROGRAM.exists(), "Sendmail, as scripts/unpack-mtas provides it")
    namespaces = subprocess.run(["unshare", "-mun", "ip", "link"], capture_output=True)
    require(namespaces.returncode == 0, "root, iproute2 and namespaces, for a private Sendmail")


class Sendmail(Mta):
    """`milter` is unix:PATH or inet:HOST:PORT, or "" if `mc`, more lines for the .mc, names it."""

    def __init__(self, milter="", mc=""):
        require_sendmail()
        super().__init__()
        self._has_own_network = "inet:" not in milter + mc
        self._process = None
        if milter.startswith("inet:"):
            _, host, port = milter.split(":")
            milter = f"inet:{port}@{host}"
        filters = (f"INPUT_MAIL_FILTER(`filter', `S={milter}, F=T')\n" if milter else "") + mc
        (self.directory / "queue").mkdir(0o700)
        for name, text in {
            "hosts": "127.0.0.1 mx.example.test localhost\n",
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            "service.switch": "hosts files\n",
            "deliver": DELIVER.format(maildir=self.maildir),
        }.items():
            (self.directory / name).write_text(text)
        (self.directory / "deliver").chmod(0o755)
        macros = ROOT / "usr/share/sendmail/cf"
        self.config = self.directory / "sendmail.cf"
        self.config.write_bytes(
            subprocess.check_output(
                [ROOT / "usr/bin/m4", f"-D_CF_DIR_={macros}/", macros / "m4/cf.m4", "-"],
                input=MC.format(directory=self.directory, port=self.port, filters=filters).encode(),
            )
        )

    def start(self):
        script = START.format(network=OWN_NETWORK if self._has_own_network else "", program=PROGRAM)
        with (self.directory / "log").open("wb") as log:
            self._process = subprocess.Popen(
                ["unshare", "-mun" if self._has_own_network else "-mu", "sh", "-c", script],
                cwd=self.directory,
                env={"PATH": f"{os.environ['PATH']}:/usr/sbin"},
                stdout=log,
                stderr=log,
            )

        def has_started():
            assert self._process.poll() is None, self.log
            return (self.directory / "sendmail.pid").exists()

        wait_for(has_started, "Sendmail")

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE_SECONDS)

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        """Start-up errors. The rest goes to syslog, if there is one."""
        return (self.directory / "log").read_text()

    def _open_socket(self, client):
        if not self._has_own_network:
            return super()._open_socket(client)

        target, source = ("127.0.0.1", self.port), (client or "127.0.0.1", 0)
        return in_network_of(
            self.pid, lambda: socket.create_connection(target, PATIENCE_SECONDS, source)
        )
