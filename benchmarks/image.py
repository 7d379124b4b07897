"""Carry out the Containerfile's steps in fresh Debian 13 roots, then run the result and use it.

This stands in for a container engine: it knows only the instructions that our file uses. The image
runs read-only as its own user, with the compose example's variables, on a network with only
loopback. Needs root, debootstrap and systemd-container.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks.rivals.peer import isolate
from spamfilterd.admin.milter_client import MilterClient
from tests.support.daemon import HAM, SPAM, wait_for

CHECKOUT = Path(__file__).parents[1]
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
# Lent for the build alone, so that it reaches the packages that this machine does.
BUILD_OPTIONS = (
    *("--quiet", "--register=no", "--keep-unit", "--console=pipe", "--bind-ro=/etc/hosts"),
    *(f"--bind-ro={CERTIFICATES}:/run/certificates", "--setenv=PIP_CERT=/run/certificates"),
    "--setenv=DEBIAN_FRONTEND=noninteractive",
)
RUN = """
root=$1 volume=$2 user=$3; shift 3
mount --bind -o ro "$root" "$root"
mount --bind "$volume" "$root/var/lib/spamfilterd"
mount -t tmpfs tmpfs "$root/tmp"
for folder in /dev /proc; do mount --rbind $folder "$root$folder"; done
exec setpriv --no-new-privs chroot --userspec="$user" --groups= "$root" "$@"
"""


def build(base: Path, work: Path) -> tuple[Path, dict[str, str]]:
    """The last stage's root, and its other instructions by name."""
    text = re.sub(r"(?m)^#.*\n", "", (CHECKOUT / "Containerfile").read_text()).replace("\\\n", "")
    stages: dict[str, Path] = {}
    root, declared = work, {}
    for instruction, rest in re.findall(r"(?m)^(\w+) (.*)", text):
        words = shlex.split(rest)
        if instruction == "FROM":
            assert words[0] == "debian:13-slim", rest
            root = stages[words[-1]] = work / f"stage-{len(stages)}"
            subprocess.run(["cp", "-a", base, root], check=True)
        elif instruction == "RUN":
            command = ["systemd-nspawn", *BUILD_OPTIONS, "-D", root, "sh", "-c", rest]
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        elif instruction == "COPY":
            source = stages[words.pop(0).removeprefix("--from=")] if len(words) > 2 else CHECKOUT
            patterns = (CHECKOUT / ".dockerignore").read_text().replace("**/", "").split()
            ignore = shutil.ignore_patterns(*patterns)
            shutil.copytree(f"{source}/{words[0]}", f"{root}{words[1]}", ignore=ignore)
        else:
            assert instruction in ("USER", "VOLUME", "EXPOSE", "HEALTHCHECK", "CMD"), instruction
            declared[instruction] = rest
    return root, declared


def use(root: Path, declared: dict[str, str], volume: Path) -> None:
    compose = yaml.safe_load((CHECKOUT / "config/container/compose.yaml").read_text())
    environment = compose["services"]["spamfilterd"]["environment"] | {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "SPAMFILTERD_SPAMD_TELL_CLIENTS": "127.0.0.1",
        "SPAMFILTERD_VERIFY": "false",
    }
    subprocess.run(["cp", "-a", root / declared["VOLUME"].lstrip("/"), volume], check=True)
    inside = ["unshare", "--mount", "sh", "-ec", RUN, "sh", root, volume, declared["USER"]]

    def run(*command: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [*inside, *command], input=input, env=environment, capture_output=True
        )

    health_check = json.loads(declared["HEALTHCHECK"].partition(" CMD ")[2])
    assert run(*health_check).returncode == 1
    with subprocess.Popen([*inside, *json.loads(declared["CMD"])], env=environment) as daemon:
        try:
            wait_for(lambda: run(*health_check).returncode == 0, "the health check to pass")
            assert os.stat(f"/proc/{daemon.pid}").st_uid == 8894
            print("ok: it runs unprivileged and read-only, and the health check passes")
            with MilterClient("inet:127.0.0.1:8894") as milter:
                assert milter.send(SPAM).headers["X-Spam-Flag"] == "YES"
            print("ok: the milter tags spam")
            script = (root / "usr/share/spamfilterd/container/spamfilter-learn").read_text()
            script = script.replace("=spamfilterd", "=127.0.0.1")
            run("bash", "-c", script, "learn", "ham", "ada", input=HAM).check_returncode()
            assert b"ada" in run("spamfilter", "ledger", "list").stdout
            print("ok: Dovecot's script teaches over TCP, into the volume")
        finally:
            daemon.terminate()
    assert daemon.returncode == 0
    print("ok: SIGTERM stops it cleanly")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.image", description=__doc__)
    default = Path("/var/cache/spamfilterd-image-base")
    parser.add_argument("--base", type=Path, default=default, help="where to keep the fresh root")
    base = parser.parse_args().base
    if not base.exists():
        subprocess.run(["debootstrap", "--variant=minbase", "trixie", base], check=True)
    with tempfile.TemporaryDirectory(dir=base.parent) as work:
        root, declared = build(base, Path(work))
        print("ok: the image builds")
        isolate()
        use(root, declared, Path(work, "volume"))


if __name__ == "__main__":
    main()
