"""Fitting the trend: a linear SVM with squared hinge loss, on top of the base model's points.

There are far fewer labels than features, so it is solved in its dual form, with one weight for each
label. The result depends on the given messages alone, which makes undo exact: only whole numbers
are cached. A fit takes a few milliseconds for MAX_LABELS, needs numpy only, and raises nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilterd.model.correction import TREND_SLOTS, Ids, Trend, trend_slots
from spamfilterd.model.linear import SPAM_POINTS

MAX_LABELS = 250
MARGIN_POINTS = 30.0  # how far past the threshold the SVM would like each label
RIDGE = 0.05  # the SVM's 1 / 2C
# A few labels show little of the ham, so the first points of a rise are ignored: this many, and
# more by the share of the labelled spam that the base model catches anyway.
LEAST_DEAD_ZONE, DEAD_ZONE_IF_ALL_CAUGHT = 1.5, 8.0
# A fall can only save ham that is at risk, and otherwise loses spam. So it counts by the share of
# the labelled ham that scores above AT_RISK_POINTS.
AT_RISK_POINTS, FALL_PER_SHARE_AT_RISK, MAX_FALL_SHARE = 2.0, 3.0, 0.6
POINTS_PER_LABEL, MAX_POINTS = 1.0, 50.0  # how far the trend may move a message

_INTERCEPT = 100.0  # a constant added to the kernel, which gives an all but free intercept
_MAX_ROUNDS = 20

Floats = NDArray[np.float64]


class Sample(NamedTuple):
    """A labelled message, as the base model sees it."""

    fingerprint: str
    spam: bool
    ids: Ids
    points: float


class TrendFitter:
    """For one base model. It remembers the last fit's overlaps, since most labels stay."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._overlaps: Floats = np.zeros((0, 0))

    def fit(self, samples: Sequence[Sample]) -> Trend | None:
        samples = [sample for sample in samples if sample.ids.size]
        spam = np.array([sample.spam for sample in samples], bool)
        # One class alone cannot show which of its features the other has too.
        if spam.all() or not spam.any():
            return None
        points = np.array([sample.points for sample in samples])
        sizes = np.array([sample.ids.size for sample in samples])
        slots = trend_slots(np.concatenate([sample.ids for sample in samples]))
        cosines = self._shared_features(samples, slots, sizes) / np.sqrt(np.outer(sizes, sizes))
        sides = np.where(spam, 1, -1)
        wanted_shifts = SPAM_POINTS + sides * MARGIN_POINTS - points
        duals = _solve_svm(cosines, sides, wanted_shifts)

        per_feature = np.repeat(duals / np.sqrt(sizes), sizes)
        caught = float((points[spam] >= SPAM_POINTS).mean())
        at_risk = float((points[~spam] > AT_RISK_POINTS).mean())
        return Trend(
            weights=np.bincount(slots, per_feature, TREND_SLOTS).astype(np.float32).tobytes(),
            dead_zone=LEAST_DEAD_ZONE + DEAD_ZONE_IF_ALL_CAUGHT * caught,
            fall_share=min(FALL_PER_SHARE_AT_RISK * at_risk, MAX_FALL_SHARE),
            limit=min(POINTS_PER_LABEL * len(samples), MAX_POINTS),
        )

    def _shared_features(
        self, samples: Sequence[Sample], slots: NDArray[np.intp], sizes: Ids
    ) -> Floats:
        """How many features each pair of samples shares."""
        keys = [sample.fingerprint for sample in samples]
        known = [place for place, key in enumerate(keys) if key in self._places]
        earlier = [self._places[keys[place]] for place in known]
        overlaps = np.zeros((len(keys), len(keys)))
        overlaps[np.ix_(known, known)] = self._overlaps[np.ix_(earlier, earlier)]
        starts = np.cumsum(sizes) - sizes
        for place, sample in enumerate(samples):
            if sample.fingerprint not in self._places:
                own = np.bincount(trend_slots(sample.ids), minlength=TREND_SLOTS)
                overlaps[place] = overlaps[:, place] = np.add.reduceat(own.take(slots), starts)
        self._places, self._overlaps = {key: place for place, key in enumerate(keys)}, overlaps
        return overlaps


def _solve_svm(kernel: Floats, sides: Ids, wanted: Floats) -> Floats:
    """Each label's dual weight.

    This is an active-set method. For the labels that fall short of their margin, the squared hinge
    is a plain square, so the SVM is a ridge regression on those labels alone. Solve that, see
    which labels fall short now, and repeat until the set stays the same.

    The intercept is fitted and then dropped. It takes up the imbalance between the classes, so the
    weights add up to zero and features that all mail has count for nothing.
    """
    system = kernel + _INTERCEPT + RIDGE * np.eye(len(sides))
    falls_short = np.ones(len(sides), bool)
    for _ in range(_MAX_ROUNDS):
        active = np.flatnonzero(falls_short)
        duals = np.zeros(len(sides))
        duals[active] = np.linalg.solve(system[np.ix_(active, active)], wanted[active])
        falls_short = sides * (wanted - (kernel + _INTERCEPT) @ duals) > 0
        if np.array_equal(np.flatnonzero(falls_short), active):
            break
    return duals
