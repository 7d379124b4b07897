"""Fitting the correction layer, anew after every label.

The result depends on the base model and the given labels alone, not on the way they came about, so
undoing a label is exact. Only features and their overlaps are cached. A fit takes a few
milliseconds for MAX_LABELS, and needs numpy only.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilterd.checks.site import Signs
from spamfilterd.mail.message import Message
from spamfilterd.model.correction import (
    TREND_SLOTS,
    Bins,
    Correction,
    Ids,
    Trend,
    sketch,
    trend_slots,
)
from spamfilterd.model.linear import SPAM_POINTS, Model
from spamfilterd.store.ledger import Label

MAX_LABELS = 500  # in the memory
MAX_TREND_LABELS = 250

# The trend is a linear SVM (squared hinge) on top of the base model's points.
MARGIN_POINTS = 30.0
SOFTNESS = 0.05
NAMED_SOFTNESS = 0.05  # more, for each label that the same capped user gave
HALF_TRUST_LABELS = 2  # with this many of the rarer class, the trend has half its strength
# The threshold stays this many standard deviations above the ham, and this far towards the spam.
HAM_SPREADS, TOWARDS_SPAM = 2.7, 0.68
# A few labels show little of the ham, so the first points of a rise are ignored: this many, and
# more by the share of the labelled spam that the base model catches anyway.
LEAST_DOUBT, DOUBT_IF_ALL_CAUGHT = 2.0, 9.0
# How far the trend may move a message: so much per label, per capped user, and in all.
LABEL_POINTS, USER_POINTS, MAX_POINTS = 1.0, 4.0, 50.0

_INTERCEPT = 100.0  # a constant in the kernel: an all but free intercept
Floats = NDArray[np.float64]


class _Seen(NamedTuple):
    ids: Ids
    points: float
    sketch: Bins


class Corrector:
    """Fits corrections to one base model."""

    def __init__(self, base: Model) -> None:
        self.base = base
        self._seen: dict[str, _Seen] = {}
        self._places: dict[str, int] = {}
        self._overlaps: Floats = np.zeros((0, 0))

    def knows(self, fingerprint: str) -> bool:
        return fingerprint in self._seen

    def study(self, fingerprint: str, message: Message, signs: Signs) -> None:
        score = self.base.score(message, signs)
        self._seen[fingerprint] = _Seen(score.ids, score.points, sketch(self.base, score.ids)[0])

    def fit(
        self, labels: Sequence[Label], fitted_through: int, capped: Callable[[str], bool]
    ) -> Correction | None:
        """`labels` come newest first and have been studied. The base knows the earlier ones."""
        self._seen = {label.fingerprint: self._seen[label.fingerprint] for label in labels}
        labels = [label for label in labels if self._seen[label.fingerprint].ids.size]
        if not labels:
            return None
        sketches = np.column_stack([self._seen[label.fingerprint].sketch for label in labels])
        spam = bytes(label.spam for label in labels)
        new = [label for label in labels if label.id > fitted_through][:MAX_TREND_LABELS]
        # One class alone cannot show which of its features the other class has too.
        if len({label.spam for label in new}) < 2:
            return Correction(sketches.tobytes(), spam, None)
        given = Counter(label.teacher for label in new)
        limits = {teacher: USER_POINTS if capped(teacher) else MAX_POINTS for teacher in given}
        limit = sum(min(LABEL_POINTS * given[name], most) for name, most in limits.items())
        crowding = np.array([given[one.teacher] * capped(one.teacher) for one in new])
        trend = self._trend(new, SOFTNESS + NAMED_SOFTNESS * crowding, min(limit, MAX_POINTS))
        return Correction(sketches.tobytes(), spam, trend)

    def _trend(self, labels: list[Label], softness: Floats, limit: float) -> Trend:
        seen = [self._seen[label.fingerprint] for label in labels]
        spam = np.array([label.spam for label in labels])
        points = np.array([one.points for one in seen])
        sizes = np.array([one.ids.size for one in seen])
        slots = trend_slots(np.concatenate([one.ids for one in seen]))
        kernel = self._overlap(labels, slots, sizes) / np.sqrt(np.outer(sizes, sizes))
        signs = np.where(spam, 1, -1)
        wanted = SPAM_POINTS + signs * MARGIN_POINTS - points
        shares, left_out = _solve(kernel, signs, wanted, softness)

        rarer = min(spam.sum(), (~spam).sum())
        trust = rarer / (rarer + HALF_TRUST_LABELS)
        weights = np.bincount(slots, np.repeat(trust * shares / np.sqrt(sizes), sizes), TREND_SLOTS)
        lift = float(trust * _room(points + trust * left_out, spam))
        doubt = LEAST_DOUBT + DOUBT_IF_ALL_CAUGHT * float((points[spam] >= SPAM_POINTS).mean())
        return Trend(weights.astype(np.float32).tobytes(), lift, doubt, limit)

    def _overlap(self, labels: list[Label], slots: NDArray[np.intp], sizes: Ids) -> Floats:
        """How many features each pair shares. Whole numbers, so the cache changes no result."""
        keys = [label.fingerprint for label in labels]
        known = [place for place, key in enumerate(keys) if key in self._places]
        earlier = [self._places[keys[place]] for place in known]
        overlaps = np.zeros((len(keys), len(keys)))
        overlaps[np.ix_(known, known)] = self._overlaps[np.ix_(earlier, earlier)]
        starts = np.cumsum(sizes) - sizes
        for place, key in enumerate(keys):
            if key not in self._places:
                own = np.bincount(trend_slots(self._seen[key].ids), minlength=TREND_SLOTS)
                overlaps[place] = overlaps[:, place] = np.add.reduceat(own.take(slots), starts)
        self._places, self._overlaps = {key: place for place, key in enumerate(keys)}, overlaps
        return overlaps


def _solve(kernel: Floats, signs: Ids, wanted: Floats, softness: Floats) -> tuple[Floats, Floats]:
    """Each label's share of the trend, and the shift it would get if it were left out.

    The intercept is fitted and then dropped. It takes up the imbalance between the classes, so the
    shares add up to zero and features that all mail has get no weight.
    """
    system = kernel + _INTERCEPT + np.diag(softness)
    short = np.ones(len(signs), bool)  # of their margin
    for _ in range(20):
        active = np.flatnonzero(short)
        shares = np.zeros(len(signs))
        shares[active] = np.linalg.solve(system[np.ix_(active, active)], wanted[active])
        short = signs * (wanted - (kernel + _INTERCEPT) @ shares) > 0
        if np.array_equal(np.flatnonzero(short), active):
            break
    left_out = kernel @ shares
    own_pull = shares[active] / np.diag(np.linalg.inv(system[np.ix_(active, active)]))
    left_out[active] = wanted[active] - own_pull - _INTERCEPT * shares.sum()
    return shares, left_out


def _room(points: Floats, spam: NDArray[np.bool_]) -> float:
    """How far all mail can be lifted with the labelled ham still safely under the threshold.

    Ham that was reported for being flagged scores high, and so leaves no room.
    """
    ham = points[~spam]
    if len(ham) < 5:
        return 0.0
    spread = HAM_SPREADS * (1 + 1 / len(ham)) * ham.std(ddof=1)
    gap = TOWARDS_SPAM * (points[spam].mean() - ham.mean())
    return max(float(SPAM_POINTS - ham.mean() - max(spread, gap)), 0.0)
