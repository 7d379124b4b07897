"""An estimate of how the starter does on kinds of mail, and senders, that it never saw."""

from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.accuracy.common import Check, Section, markdown
from benchmarks.starter.build import KINDS, flagged_when_left_out, make_pairs
from benchmarks.starter.sources import Sample

_HONEST = tuple(kind.name for kind in KINDS if not kind.spam)
# What is checked, on which kinds of mail, whether authentication is known, and the target.
TARGETS = (
    ("honest mail flagged", _HONEST, True, 0.01),
    ("spam caught", ("Other spam",), True, 0.6),
    ("phishing caught", ("Phishing",), True, 0.75),
    ("honest mail flagged, authentication unknown", _HONEST, False, 0.01),
    ("phishing caught, authentication unknown", ("Phishing",), False, 0.45),
)


def measure(samples: Sequence[Sample], progress: Callable[[str], None]) -> Section:
    progress("the starter model, with kinds of mail and senders left out")
    pairs = make_pairs(samples)
    flagged = flagged_when_left_out(pairs)

    def share(kinds: Sequence[str], is_checked: bool) -> float:
        return float(flagged[np.isin(pairs.kinds, kinds) & (pairs.is_checked == is_checked)].mean())

    checks = []
    for name, kinds, is_checked, target in TARGETS:
        found, is_limit = share(kinds, is_checked), kinds is _HONEST
        bound = f"at {'most' if is_limit else 'least'} {target:.0%}"
        met = found <= target if is_limit else found >= target
        checks.append(Check(f"Starter, estimated: {name}", bound, f"{found:.1%}", met))
    rows = [
        [kind.name, "spam" if kind.spam else "ham"]
        + [f"{share([kind.name], is_checked):.1%}" for is_checked in (True, False)]
        for kind in KINDS
    ]
    table = markdown(["Kind of mail", "Class", "Flagged", "With authentication unknown"], rows)
    return Section(checks, f"### The starter model on mail of a kind it never saw\n\n{table}")
