"""The correction layer: what users' recent labels add to the base model's score.

It has two parts. The *trend* is a small linear model, which carries over to any mail. The *memory*
holds a sketch of each corrected message, and pulls mail that resembles one to that message's side
of the threshold. Only the nearest sketch acts, so many faint likenesses never add up to a verdict.
The work is one pass over the message's features and one over the sketches. Nothing is raised.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

TREND_SLOTS = 1 << 17
SKETCH_SIZE = 256
# Shares of features in common: where the memory starts to pull, and where it pulls fully.
RESEMBLES, MATCHES = 0.35, 0.6
# Where a full pull ends. A message that is already there still moves by LEAST_PULL.
SPAM_TARGET, HAM_TARGET, LEAST_PULL = 8.0, 1.0, 2.0

Ids = NDArray[np.integer]
Sketch = NDArray[np.uint8]


def sketch(ids: Ids) -> Sketch:
    """A one-permutation MinHash: two sketches agree about as often as their features do.

    Each bin holds a byte of its smallest hash, or 0 if no feature fell into it.
    """
    mixed = ids.astype(np.uint32) * np.uint32(0x9E3779B1)
    smallest = np.full(SKETCH_SIZE, 1 << 24, np.uint32)
    np.minimum.at(smallest, (mixed >> 24).astype(np.intp), mixed & 0xFFFFFF)
    return np.where(smallest >> 24, 0, smallest % 251 + 1).astype(np.uint8)


def trend_slots(ids: Ids) -> NDArray[np.intp]:
    return ids.astype(np.intp, copy=False) & (TREND_SLOTS - 1)


@dataclass(frozen=True, slots=True)
class Correction:
    sketches: Sketch  # a column for each corrected message, newest first
    spam: NDArray[np.bool_]  # their labels
    trend: NDArray[np.float32]  # TREND_SLOTS weights, or none
    lift: float  # points that the trend adds to all mail
    trend_limit: float  # in points

    def apply(self, ids: Ids, points: float) -> float:
        """The corrected score of a message that the base model gave `points`."""
        if not ids.size:
            return points
        if self.trend.size:
            drift = float(self.trend.take(trend_slots(ids)).sum()) / math.sqrt(ids.size)
            points += max(-self.trend_limit, min(drift + self.lift, self.trend_limit))
        likeness, spam = self._nearest(sketch(ids))
        if likeness <= RESEMBLES:
            return points
        pull = min((likeness - RESEMBLES) / (MATCHES - RESEMBLES), 1.0)
        if spam:
            return points + pull * max(SPAM_TARGET - points, LEAST_PULL)
        return points - pull * max(points - HAM_TARGET, LEAST_PULL)

    def _nearest(self, own: Sketch) -> tuple[float, bool]:
        filled = own != 0
        # 255 is in no sketch, so that two empty bins do not count as agreeing.
        agree = self.sketches == np.where(filled, own, np.uint8(255))[:, None]
        shared = agree.view(np.uint8).sum(axis=0, dtype=np.uint16)
        (close,) = (shared > int(RESEMBLES * np.count_nonzero(filled))).nonzero()
        if not close.size:
            return 0.0, False
        either = ((self.sketches[:, close] != 0) | filled[:, None]).sum(axis=0)
        likeness = shared[close] / either
        best = likeness.argmax()  # of equals the first, which is the newest
        return float(likeness[best]), bool(self.spam[close[best]])
