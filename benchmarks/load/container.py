"""A throw-away Debian mail server under a real systemd, with no network but its own loopback.

Needs root, debootstrap and systemd-container. The clean root is built once and kept; each run boots
a copy. A command that fails raises RuntimeError with its output.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.load.usage import family
from tests.support.daemon import wait_for

HOST = "mx.example.test"
PREPARE = f"""
export DEBIAN_FRONTEND=noninteractive
echo {HOST} >/etc/hostname
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
echo 'postfix postfix/main_mailer_type select Local only' | debconf-set-selections
echo 'postfix postfix/mailname string {HOST}' | debconf-set-selections
apt-get update
apt-get install -y --no-install-recommends postfix dovecot-imapd dovecot-lmtpd man-db procps
apt-get install -y --download-only ca-certificates dovecot-sieve
apt-get install -y --download-only libmilter1.0.1 python3 # for release 0.1.0, and for the checks
apt-get install -y --download-only --no-install-recommends prometheus
rm /usr/sbin/policy-rc.d
echo '127.0.0.1 localhost {HOST}' >/etc/hosts
"""
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}


def prepare(clean: Path, release: str) -> None:
    """Stock Postfix, which relays nothing, and Dovecot. Other packages wait in apt's cache."""
    if (clean / "prepared").exists():
        return
    if not (clean / "etc/debian_version").exists():
        packages = "--include=systemd,systemd-sysv,dbus"
        subprocess.run(["debootstrap", "--variant=minbase", packages, release, clean], check=True)
    shutil.copy("/etc/hosts", clean / "etc/hosts")
    nspawn = ("systemd-nspawn", "-q", "--register=no", "--keep-unit", "--console=pipe")
    subprocess.run([*nspawn, f"--hostname={HOST}", "-D", clean, "sh", "-ec", PREPARE], check=True)
    (clean / "prepared").touch()


class Container:
    def __init__(self, root: Path, init: int) -> None:
        self.root, self.init = root, init

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        """Run a shell script as root, in /root, as far as its first failing command."""
        return subprocess.run(
            ["nsenter", "-t", str(self.init), "-a", "sh", "-ec", f"cd\n{script}"],
            env=ENVIRONMENT | {"DEBIAN_FRONTEND": "noninteractive"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )

    def run(self, script: str) -> str:
        done = self.attempt(script)
        if done.returncode:
            log = self.attempt("journalctl -n 40 --no-pager").stdout
            raise RuntimeError(f"{script}\nexited {done.returncode}:\n{done.stdout}\n{log}")
        return done.stdout

    def eventually(self, condition: str, seconds: int = 120) -> None:
        self.run(f"n=0; until {condition}; do n=$((n + 1)); test $n -lt {seconds}; sleep 1; done")


@contextmanager
def booted(clean: Path) -> Iterator[Container]:
    with tempfile.TemporaryDirectory(prefix="spamfilterd-root-", dir=clean.parent) as work:
        root = Path(work) / "root"
        subprocess.run(["cp", "-a", clean, root], check=True)
        nspawn = subprocess.Popen(
            ["systemd-nspawn", "-q", "--register=no", "--keep-unit", "--console=passive",
             "--private-network", f"--hostname={HOST}", "--boot", "-D", root],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
        )  # fmt: skip
        try:
            wait_for(lambda: len(family([nspawn.pid])) > 3, "systemd to boot", 60)
            container = Container(root, family([nspawn.pid])[1])
            container.eventually("systemctl -q is-active multi-user.target")
            yield container
        finally:
            nspawn.terminate()
            nspawn.wait()
