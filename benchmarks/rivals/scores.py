"""Train a rival on a corpus's train/ and score its test/, keeping the result for later runs.

    python -m benchmarks.rivals.scores RIVAL CORPUS

prints a row per test message: label/name, score and default verdict. Needs root and the rival's
Debian package, or for rspamd, debootstrap.
A cached result is used only for the same mail and the same package version.
"""

import argparse
import hashlib
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.rivals import debian13
from benchmarks.rivals.bogofilter import Bogofilter
from benchmarks.rivals.peer import Peer, messages, read, sandbox
from benchmarks.rivals.rspamd import Rspamd, RspamdBayes
from benchmarks.rivals.spamassassin import SpamAssassin
from spamfilterd.base.files import write_atomically

RIVALS: dict[str, type[Peer]] = {
    "bogofilter": Bogofilter,
    "rspamd": Rspamd,
    "rspamd-bayes": RspamdBayes,
    "spamassassin": SpamAssassin,
}


class Row(NamedTuple):
    name: str
    score: float
    verdict: str


def version(rival: str) -> str:
    package, root = rival.partition("-")[0], Path("/")
    if package == "rspamd":
        debian13.prepare()
        root = debian13.ROOT
    query = ["dpkg-query", f"--admindir={root}/var/lib/dpkg", "-W", "-f=${Version}", package]
    return subprocess.run(query, capture_output=True, text=True, check=True).stdout


def rival_scores(rival: str, corpus: Path, cache: Path) -> list[Row]:
    digest = hashlib.sha256(version(rival).encode())
    for path in messages(corpus / "train") + messages(corpus / "test"):
        digest.update(bytes(path.relative_to(corpus)) + path.read_bytes())
    kept = cache / f"{corpus.name}-{rival}-{digest.hexdigest()[:16]}.tsv"
    if not kept.exists():
        # In a process of its own, because the sandbox takes its caller off the network.
        command = [sys.executable, "-m", __spec__.name, rival, str(corpus.resolve())]
        cache.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    fields = (line.split("\t") for line in kept.read_text().splitlines())
    return [Row(name, float(score), verdict) for name, score, verdict in fields]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rival", choices=RIVALS)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    print(arguments.rival, version(arguments.rival), file=sys.stderr)
    with sandbox() as (work, stack):
        peer = RIVALS[arguments.rival](work, stack)
        peer.train(arguments.corpus / "train")
        peer.start()
        for path in messages(arguments.corpus / "test"):
            score, verdict = peer.score(read(path))
            print(f"{path.parent.name}/{path.name}\t{score!r}\t{verdict}")


if __name__ == "__main__":
    main()
