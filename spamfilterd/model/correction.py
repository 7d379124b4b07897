"""The corrections that count for everybody: what recent labels add to the base model's score.

The *trend* is a small linear model, which carries over to any mail. The *memory* pulls mail that
is like a taught message to that message's side of the threshold. Nothing is raised.
"""

import math

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from spamfilterd.model.linear import Model
from spamfilterd.model.memory import Memory

TREND_SLOTS = 1 << 17

Ids = NDArray[np.integer]


def trend_slots(ids: Ids) -> NDArray[np.intp]:
    return ids.astype(np.intp, copy=False) & (TREND_SLOTS - 1)


class Trend(Struct, frozen=True):
    weights: bytes  # TREND_SLOTS of float32
    dead_zone: float = field(name="doubt")  # points of a rise that are ignored
    limit: float  # the most points either way
    fall_share: float = 1.0  # how much of a fall counts

    def shift(self, ids: Ids) -> float:
        if not ids.size:
            return 0.0
        weights = np.frombuffer(self.weights, np.float32).take(trend_slots(ids))
        drift = float(weights.sum()) / math.sqrt(ids.size)
        if drift < 0:
            return max(drift * self.fall_share, -self.limit)
        return min(max(drift - self.dead_zone, 0.0), self.limit)


class Correction(Memory, frozen=True, dict=True):
    """The shared memory, with the trend."""

    trend: Trend | None = None
    common: bytes = b""  # the sorted hashes of text that many unrelated messages share

    def apply(self, base: Model, ids: Ids, points: float) -> float:
        """The points of a message with these ids, after the trend."""
        return points + self.trend.shift(ids) if self.trend else points
