"""A small Debian 13 root that holds rspamd 3.12 and its Redis, whatever this machine runs.

It is built once, with debootstrap, and kept. Needs root, and raises CalledProcessError.
"""

import os
import subprocess
from pathlib import Path

ROOT = Path(os.environ.get("RIVALS_ROOT", "/var/cache/spamfilterd-rivals"))
# In a mount namespace of its own, so that nothing stays mounted. Each step replaces the one
# before it, so the program keeps the process id that the caller sees.
_ENTER = """
root=$1 work=$2; shift 2
mount -t tmpfs tmpfs "$root/tmp"
mkdir -p "$root$work"
for folder in /dev /proc "$work"; do mount --rbind "$folder" "$root$folder"; done
exec chroot --userspec=nobody:nogroup --groups= "$root" env -C "$work" "$@"
"""


def prepare() -> None:
    """Call it before leaving the network."""
    if not (ROOT / "usr/bin/rspamd").exists() or (ROOT / "debootstrap").exists():
        options = ["--variant=minbase", "--include=rspamd,redis-server"]
        subprocess.run(["debootstrap", *options, "trixie", ROOT], stdout=2, check=True)
    (ROOT / "etc/hosts").write_text("127.0.0.1 localhost\n")


def command(work: Path) -> list[str | Path]:
    """Put ahead of a command: it runs in the root as `nobody`, with `work` at its usual path."""
    return ["unshare", "--mount", "sh", "-ec", _ENTER, "sh", ROOT, work]
