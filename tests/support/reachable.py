"""Run a command in a mount namespace in which other accounts can run this checkout's Python.

The interpreter or the checkout may lie beneath a private home. There, and for this command alone,
an empty folder covers the home, and only those two show through.
"""

import os
import subprocess
import sys
from pathlib import Path

LAUNCHER = ["unshare", "--mount", sys.executable, "-P", __file__]


def main():
    needed = sorted(
        Path(p).resolve() for p in (sys.base_prefix, sys.prefix, f"{__file__}/../../..")
    )
    hidden = {}
    for path in needed:
        if closed := [one for one in path.parents if not one.stat().st_mode & 0o001]:
            hidden[path] = closed[-1], os.open(path, os.O_PATH)
    for home in {home for home, _ in hidden.values()}:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "cover", home], check=True)
    for path, (_, descriptor) in hidden.items():
        path.mkdir(parents=True, exist_ok=True)
        source = f"/proc/{os.getpid()}/fd/{descriptor}"
        subprocess.run(["mount", "--no-canonicalize", "--bind", source, path], check=True)
    os.execvp(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
