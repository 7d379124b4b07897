"""From margins to points: 5.0 meets the false-positive budget, and 15.0 is safe to reject at.

A few hundred ham cannot show where one in a thousand would score. So the threshold is a blend of
the held-out ham's extrapolated tail and of where it usually lies, by how much ham there is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from spamfilterd.evaluation.metrics import Scores
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, Model, ModelInfo, Scaling

USUAL_BUDGET, USUAL_THRESHOLD = 0.001, 0.27  # measured; see docs/model.md
USUAL_TAIL_SLOPE = 0.35  # margin per standard deviation
SHOWN_FROM = 3  # a rate is shown, not estimated, once this many errors would be within it
REJECT_MARGIN = 0.5
_TAIL_SHARE, _MIN_TAIL = 0.1, 8
_SPARE_SPAM = 0.005
_LARGEST = np.iinfo(np.int16).max


class Thresholds(NamedTuple):
    """The margins that become SPAM_POINTS and REJECT_POINTS."""

    spam: float
    reject: float

    @property
    def points_per_margin(self) -> float:
        return (REJECT_POINTS - SPAM_POINTS) / (self.reject - self.spam)


def suspect_labels(ham: Scores, spam: Scores) -> int:
    """How many of the highest ham scores probably belong to spam in the wrong folder.

    Half of such spam scores above the median spam, where real ham all but never does.
    """
    above = int((ham > np.median(spam)).sum()) if len(spam) >= 20 else 0
    return 2 * above if 3 <= above <= 0.05 * len(ham) else 0


def choose_thresholds(ham: Scores, spam: Scores, budget: float) -> Thresholds:
    """From held-out margins, of which there may be none."""
    depth = -ndtri(budget)
    usual = threshold = float(USUAL_THRESHOLD + USUAL_TAIL_SLOPE * (depth + ndtri(USUAL_BUDGET)))
    if len(ham) < _MIN_TAIL or not len(spam):
        return Thresholds(threshold, threshold + REJECT_MARGIN)
    ham = np.sort(ham)[::-1][suspect_labels(ham, spam) :]
    tail = np.minimum(ham[: max(_MIN_TAIL, int(_TAIL_SHARE * len(ham)))], np.median(spam))
    slope, middle = np.polyfit(-ndtri((np.arange(len(tail)) + 0.5) / len(ham)), tail, 1)
    expected = budget * len(ham)
    trust = expected / (expected + 1)
    threshold = trust * (middle + slope * depth) + (1 - trust) * usual
    # Where the classes lie far apart, more safety costs next to no spam.
    threshold = max(threshold, min(usual, np.quantile(spam, _SPARE_SPAM)))
    # Never a threshold that the held-out ham contradicts.
    chances = bdtr(np.arange(len(ham)), len(ham), budget)
    allowed = int(expected) if expected >= SHOWN_FROM else int(chances.searchsorted(0.95))
    threshold = float(max(threshold, ham[min(allowed, len(ham) - 1)] + 1e-3))
    return Thresholds(threshold, max(threshold + REJECT_MARGIN, float(ham[0]) + 0.05))


def in_points(margin: Model, thresholds: Thresholds, info: ModelInfo) -> Model:
    """The model that users get: on the scale of points, with 16-bit weights."""
    weights, mass = margin.table[:, 0], margin.table[:, 1]
    weight_unit = float(np.abs(weights).max() or 1) / _LARGEST
    mass_unit = float(mass.max() or 1) / _LARGEST
    masses = np.where(mass > 0, np.maximum(1, np.rint(mass / mass_unit)), 0)  # seen stays seen
    table = np.column_stack([np.rint(weights / weight_unit), masses]).astype("<i2")
    slope = thresholds.points_per_margin
    bias = SPAM_POINTS + slope * (margin.scaling.bias - thresholds.spam)
    scaling = Scaling(bias, slope * weight_unit, mass_unit, margin.scaling.base_masses)
    return Model(info, HashedFeatures(info.body_only), table, scaling)
