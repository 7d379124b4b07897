"""The starter model on each source of modern mail, when built without that source."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.accuracy.common import Check, Section, bootstrap, markdown
from spamfilterd.model.linear import SPAM_POINTS

COMMERCIAL = ("shipping", "maintenance", "wrapped")
MAX_COMMERCIAL_FLAGGED = 1


def measure(corpora: Path, progress: Callable[[str], None]) -> Section:
    from benchmarks.starter import left_out_in_turn

    progress("modern: the starter model, without each source in turn")
    flags = {
        source: 1.0 * (np.array(points) >= SPAM_POINTS)
        for source, points in left_out_in_turn(corpora).items()
    }
    spam_sources = [name for name in flags if any((corpora / "modern/spam").glob(f"{name}*"))]
    commercial = np.concatenate([flags[name] for name in flags if name.startswith(COMMERCIAL)])
    flagged = bootstrap(np.sum, commercial)
    caught = bootstrap(np.mean, np.concatenate([flags[name] for name in spam_sources]))
    title = "Starter, each source left out in turn: "
    checks = [
        Check(
            f"{title}flagged of {len(commercial)} shipping, maintenance and newsletter messages",
            f"at most {MAX_COMMERCIAL_FLAGGED}",
            f"{flagged:.0f}",
            flagged.value <= MAX_COMMERCIAL_FLAGGED,
        ),
        Check(f"{title}modern spam caught", "", f"{caught:.1%}", None),
    ]
    rows = [
        [
            f"`{source}`",
            "spam" if source in spam_sources else "ham",
            f"{marks.sum():,.0f} of {len(marks):,}",
            f"{bootstrap(np.mean, marks):.1%}",
        ]
        for source, marks in flags.items()
    ]
    table = markdown(["Source left out", "Class", "Flagged", "Share"], rows)
    return Section(checks, f"### The starter model on mail of a kind it never saw\n\n{table}")
