"""Bogofilter with its word list in the work directory."""

from pathlib import Path

from benchmarks.rivals.peer import LABELS, Peer


class Bogofilter(Peer):
    """Stock settings: spam from 0.99, ham below 0.45, unsure in between."""

    def train(self, train: Path) -> None:
        for label, flag in zip(LABELS, ("-n", "-s"), strict=True):
            names = b"".join(bytes(p) + b"\n" for p in sorted(self.stage(train, label).iterdir()))
            self.run("bogofilter", "-C", "-d", self.work, flag, "-b", stdin=names)

    def score(self, message: bytes) -> tuple[float, str]:
        argv = ("bogofilter", "-C", "-d", self.work)
        verdict = self.run(*argv, "-T", stdin=message, ok=(0, 1, 2))[0]
        exact = self.run(*argv, "-TT", stdin=message, ok=(0, 1, 2))  # -T rounds into ties
        return float(exact), {"H": "ham", "U": "unsure", "S": "spam"}[verdict]
