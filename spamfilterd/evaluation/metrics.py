"""How well scores separate ham from spam.

Every function takes the ham scores and the spam scores, neither empty, and needs O(n log n) time.
Where a threshold is chosen for a false-positive rate, ties count against the filter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
FALSE_POSITIVE_COST = 10  # in missed spam


class Confusion(NamedTuple):
    ham_right: int
    false_positives: int
    missed: int
    spam_right: int

    @property
    def cost(self) -> int:
        return FALSE_POSITIVE_COST * self.false_positives + self.missed

    @property
    def accuracy(self) -> float:
        return (self.ham_right + self.spam_right) / sum(self)


def confusion(ham: Scores, spam: Scores, threshold: float) -> Confusion:
    """Spam is whatever scores `threshold` or more."""
    flagged, caught = int((ham >= threshold).sum()), int((spam >= threshold).sum())
    return Confusion(len(ham) - flagged, flagged, len(spam) - caught, caught)


def ranking_error(ham: Scores, spam: Scores) -> float:
    """100 x (1 - AUC): the percentage of ham-spam pairs in the wrong order, a tie as half."""
    ordered = np.sort(ham)
    doubled_wins = ordered.searchsorted(spam, "left") + ordered.searchsorted(spam, "right")
    return 100 * (1 - int(doubled_wins.sum()) / (2 * len(ham) * len(spam)))


def missed_at(ham: Scores, spam: Scores, false_positive_rate: float) -> int:
    """The spam missed at the lowest threshold that flags at most this share of the ham."""
    allowed = min(int(false_positive_rate * len(ham)), len(ham) - 1)
    return int((spam <= np.sort(ham)[-1 - allowed]).sum())
