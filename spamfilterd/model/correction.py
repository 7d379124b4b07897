"""The correction layer: what users' recent labels add to the base model's score.

It has two parts. The *trend* is a small linear model, which carries over to any mail. The *memory*
holds a sketch of each corrected message, and pulls mail that resembles one to that message's side
of the threshold. Only the nearest sketch acts, so many faint likenesses never add up to a verdict.
The work is one pass over the message's features and one over the sketches. Nothing is raised.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamfilterd.model.linear import SPAM_POINTS, Model

TREND_SLOTS = 1 << 17
SKETCH_SIZE = 256
# Where a full pull ends. A message that is on that side already moves by LEAST_PULL or more.
SPAM_TARGET, HAM_TARGET, LEAST_PULL = 8.0, 1.0, 2.0
SHORT_TEXT = 30  # words and pairs: too few to know a message by

Ids = NDArray[np.integer]
Bins = NDArray[np.uint8]


class Scale(NamedTuple):
    """Shares of features that two messages have in common."""

    faint: float  # from here the score moves, at most halfway to the threshold
    resembles: float  # from here it may cross
    matches: float  # from here the pull is full


BY_TEXT = Scale(0.12, 0.3, 0.5)
BY_EVERYTHING = Scale(0.7, 0.75, 0.9)  # all mail to one site shares much of its headers


def sketch(base: Model, ids: Ids) -> tuple[Bins, Scale]:
    """A one-permutation MinHash: two sketches agree about as often as their features do.

    Each bin holds a byte of its smallest hash, or 0 if no feature fell into it.
    """
    text = ids[: ids.searchsorted(base.features.group_starts[1])]
    chosen, scale = (text, BY_TEXT) if text.size >= SHORT_TEXT else (ids, BY_EVERYTHING)
    mixed = chosen.astype(np.uint32, copy=False) * np.uint32(0x9E3779B1)
    mixed.sort()
    descending = mixed[::-1]  # so that a bin's smallest is written last
    bins = np.zeros(SKETCH_SIZE, np.uint8)
    bins[descending >> 24] = descending % 251 + 1
    return bins, scale


def trend_slots(ids: Ids) -> NDArray[np.intp]:
    return ids.astype(np.intp, copy=False) & (TREND_SLOTS - 1)


class Trend(Struct, frozen=True):
    weights: bytes  # TREND_SLOTS of float32
    lift: float  # points added to all mail
    doubt: float  # points of a rise that are ignored
    limit: float  # the most points either way

    def shift(self, ids: Ids) -> float:
        weights = np.frombuffer(self.weights, np.float32).take(trend_slots(ids))
        drift = float(weights.sum()) / math.sqrt(ids.size) + self.lift
        if drift < 0:
            return max(drift, -self.limit)
        return min(max(drift - self.doubt, 0.0), self.limit)


class Correction(Struct, frozen=True):
    """Plain data, so that it is stored as it is."""

    sketches: bytes  # SKETCH_SIZE rows, with a column for each corrected message, newest first
    spam: bytes  # their labels
    trend: Trend | None

    def apply(self, base: Model, ids: Ids, points: float) -> float:
        """The corrected score of a message to which the base model gave these ids and points."""
        if not ids.size:
            return points
        if self.trend:
            points += self.trend.shift(ids)
        bins, scale = sketch(base, ids)
        likeness, spam = self._nearest(bins, scale.faint)
        if likeness <= scale.faint:
            return points
        side, target = (1, SPAM_TARGET) if spam else (-1, HAM_TARGET)
        full = max(side * (target - points), LEAST_PULL)
        to_threshold = side * (SPAM_POINTS - points)
        nudge = (to_threshold if to_threshold > 0 else LEAST_PULL) / 2
        return points + side * float(np.interp(likeness, scale, (0.0, nudge, full)))

    def _nearest(self, bins: Bins, at_least: float) -> tuple[float, bool]:
        sketches = np.frombuffer(self.sketches, np.uint8).reshape(SKETCH_SIZE, -1)
        filled = bins != 0
        # 255 is in no sketch, so that two empty bins do not count as agreeing.
        agree = sketches == np.where(filled, bins, np.uint8(255))[:, None]
        shared = agree.view(np.uint8).sum(axis=0, dtype=np.uint16)
        most = int(shared.max())
        if most <= at_least * np.count_nonzero(filled):
            return 0.0, False
        (close,) = (shared >= most * 3 // 4).nonzero()
        either = ((sketches[:, close] != 0) | filled[:, None]).sum(axis=0)
        likeness = shared[close] / either
        best = likeness.argmax()  # of equals the first, which is the newest
        return float(likeness[best]), bool(self.spam[close[best]])
