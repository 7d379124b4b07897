"""From log-odds to points: 5.0 meets the false-positive budget, and 15.0 is safe to reject at.

A few hundred ham cannot show where one in a thousand would score. But log-odds mean much the same
at every site, so the threshold is the one that validation found usual, unless the held-out ham
contradicts it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from spamfilterd.evaluation.metrics import Scores
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, Model, ModelInfo, Scaling

USUAL_BUDGET, USUAL_THRESHOLD = 0.001, 3.5  # measured; see docs/model.md
USUAL_TAIL_SLOPE = 2.2  # log-odds for each standard deviation further into the ham's tail
SHOWN_FROM = 3  # a rate is shown, not estimated, once this many errors would be within it
PROVING_HAM = 1000  # with less held out, the model's scores stay below REJECT_POINTS
POINTS_PER_LOG_ODDS = 1.5
REJECT_LOG_ODDS = (REJECT_POINTS - SPAM_POINTS) / POINTS_PER_LOG_ODDS
_LARGEST = np.iinfo(np.int16).max


class Thresholds(NamedTuple):
    """The log-odds that become SPAM_POINTS and REJECT_POINTS."""

    spam: float
    reject: float

    @property
    def points_per_log_odds(self) -> float:
        return (REJECT_POINTS - SPAM_POINTS) / (self.reject - self.spam)


def suspect_labels(ham: Scores, spam: Scores) -> int:
    """How many of the highest ham scores probably belong to spam in the wrong folder.

    Half of such spam scores above the median spam, where real ham all but never does.
    """
    above = int((ham > np.median(spam)).sum()) if len(spam) >= 20 else 0
    return 2 * above if 3 <= above <= 0.05 * len(ham) else 0


def choose_thresholds(ham: Scores, spam: Scores, budget: float) -> Thresholds:
    """From held-out log-odds, of which there may be none."""
    threshold = float(USUAL_THRESHOLD + USUAL_TAIL_SLOPE * (ndtri(USUAL_BUDGET) - ndtri(budget)))
    if not len(ham):
        return Thresholds(threshold, threshold + REJECT_LOG_ODDS)
    ham = np.sort(ham)[::-1][suspect_labels(ham, spam) :]
    # How many may lie above it: the budget's share, or in a small sample what chance allows.
    expected, chances = budget * len(ham), bdtr(np.arange(len(ham)), len(ham), budget)
    allowed = int(expected) if expected >= SHOWN_FROM else int(chances.searchsorted(0.95))
    threshold = max(threshold, float(ham[min(allowed, len(ham) - 1)]) + 0.01)
    return Thresholds(threshold, max(threshold + REJECT_LOG_ODDS, float(ham[0]) + 1.0))


def in_points(
    model: Model, thresholds: Thresholds, info: ModelInfo, is_unproven: bool = False
) -> Model:
    """The model that users get: on the scale of points, with 16-bit weights."""
    weights, mass = model.table[:, 0], model.table[:, 1]
    weight_unit = float(np.abs(weights).max() or 1) / _LARGEST
    mass_unit = float(mass.max() or 1) / _LARGEST
    masses = np.where(mass > 0, np.maximum(1, np.rint(mass / mass_unit)), 0)  # seen stays seen
    table = np.column_stack([np.rint(weights / weight_unit), masses]).astype("<i2")
    slope = thresholds.points_per_log_odds
    bias = SPAM_POINTS + slope * (model.scaling.bias - thresholds.spam)
    scaling = Scaling(
        bias,
        slope * weight_unit,
        mass_unit,
        model.scaling.base_masses,
        model.scaling.passage_share,
        is_unproven,
    )
    sign_points = {name: slope * weight for name, weight in model.sign_points.items()}
    return Model(info, HashedFeatures(info.body_only), table, scaling, sign_points)
