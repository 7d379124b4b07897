"""The gate: a candidate goes live unless it is clearly worse than what is serving.

What is serving is the active base model with the trend of the corrections. Both sides are tried on
new labels that neither was fitted to. A false positive costs as much as ten missed spams, and
"clearly" is a one-sided paired test at 5%. At most MAX_TRIED messages of each class are scored in
each check.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST
from spamfilterd.learning.swapping import is_inverted, looks_swapped
from spamfilterd.learning.trend import MAX_LABELS as TREND_LABELS
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.store.ledger import Label

FOLDS = 4
MAX_TRIED = 1000
MAX_LABELS_FOR_ALL_FOLDS = 2000  # each fold is one more fit
_CHECKED_FOR_SWAPS = 200  # of a class
_CLEARLY = 1.645  # standard errors
_TOLERATED_RELAPSE = 0.2  # in cost per message, on mail that the active model was fitted to
ONLY_MISTAKES = (
    "the new ham looks like spam, and the spam like ham: either they are swapped, or "
    "they are the model's mistakes alone and it needs ordinary mail from `train` too"
)


class Tried(NamedTuple):
    """A label's message, with the points that each side gives it."""

    label: Label
    base: float  # the active base model alone
    serving: float
    candidate: float


# Given labels to hold out, fits both sides without them, and returns what scores any labels so.
Trial = Callable[[Sequence[Label]], Callable[[Sequence[Label]], list[Tried]]]


class Errors(msgspec.Struct, frozen=True):
    false_positives: int = 0
    missed: int = 0


class Judgement(msgspec.Struct, frozen=True):
    passed: bool
    reason: str
    ham: int = 0
    spam: int = 0
    active: Errors = Errors()
    candidate: Errors = Errors()

    def describe(self) -> str:
        if not self.ham + self.spam:
            return self.reason
        return (
            f"{self.reason}; on {self.ham} ham and {self.spam} spam that it had not seen, it "
            f"flagged {self.candidate.false_positives} ham and missed {self.candidate.missed} "
            f"spam, against {self.active.false_positives} and {self.active.missed} "
            "for the model in use then"
        )


def hold_out(labels: Sequence[Label], fitted_through: int, fold: int = 0) -> list[Label]:
    """A quarter of each class among the labels that the active model has not seen, newest first."""
    held: list[Label] = []
    for spam in (False, True):
        new = [label for label in labels if label.spam == spam and label.id > fitted_through]
        new.sort(key=lambda label: label.sent if label.bulk else label.taught, reverse=True)
        size = min(len(new) // FOLDS, MAX_TRIED)
        held += new[fold * size : (fold + 1) * size]
    return held


def judge(labels: Sequence[Label], fitted_through: int, trial: Trial, has_trend: bool) -> Judgement:
    """Judge a candidate that is fitted to `labels`, of which the active model knows the earlier."""
    held = hold_out(labels, fitted_through)
    score = trial(held)
    tried = score(held)
    settled = [label for label in labels if label.id <= fitted_through]
    # Wrong labels would vouch for themselves among the newest, so two checks look elsewhere.
    reason = _swap(labels[len(settled) :], len(settled), score)
    if not reason and _clearly_worse(score(_newest(settled, MAX_TRIED)), _TOLERATED_RELAPSE):
        reason = "it gets wrong what the active model had learnt"
    if not reason and held and has_trend and len(labels) <= MAX_LABELS_FOR_ALL_FOLDS:
        # A few labels seldom show anything clearly, and while the trend serves them all, little is
        # lost by waiting. So every quarter is tried, and the candidate must do at least as well.
        for fold in range(1, FOLDS):
            held = hold_out(labels, fitted_through, fold)
            tried += trial(held)(held)
        is_served = len(labels) - len(settled) <= TREND_LABELS
        if is_served and not any(label.bulk for label in labels[len(settled) :]):
            is_worse = sum(_extra_costs(tried)) > 0
            reason = "it is worse than the active model with its corrections" if is_worse else ""
    if not reason and _clearly_worse(tried, 0.0):
        reason = "it is clearly worse than the active model" + " with its corrections" * has_trend
    spam = sum(one.label.spam for one in tried)
    return Judgement(
        passed=not reason,
        reason=reason
        or ("it is not clearly worse" if tried else "there was no new mail to try it on"),
        ham=len(tried) - spam,
        spam=spam,
        active=_errors([(one.label, one.serving) for one in tried]),
        candidate=_errors([(one.label, one.candidate) for one in tried]),
    )


def _swap(
    new: Sequence[Label], settled: int, score: Callable[[Sequence[Label]], list[Tried]]
) -> str:
    """Why the new labels, or those of one teacher or import, seem to be the wrong way round."""
    groups = defaultdict(list)
    for label in new:
        groups[label.teacher, label.bulk].append(label)
    for (teacher, bulk), group in groups.items():
        if len({label.spam for label in group}) < 2:
            continue
        scored = [(one.label.spam, one.base) for one in score(_newest(group, _CHECKED_FOR_SWAPS))]
        if bulk and is_inverted(scored):
            return "the imported ham looks like spam, and the spam like ham"
        if looks_swapped(scored):
            return f"the ham from {teacher or 'the admin'} looks like spam, and the spam like ham"
    if len(new) > settled and is_inverted(
        [(one.label.spam, one.base) for one in score(_newest(new, _CHECKED_FOR_SWAPS))]
    ):
        return ONLY_MISTAKES
    return ""


def _newest(labels: Sequence[Label], count: int) -> list[Label]:
    by_class = ([label for label in labels if label.spam == spam] for spam in (False, True))
    return [label for same in by_class for label in same[-count:]]


def _cost(label: Label, points: float) -> int:
    if (points >= SPAM_POINTS) == label.spam:
        return 0
    return 1 if label.spam else FALSE_POSITIVE_COST


def _errors(scored: list[tuple[Label, float]]) -> Errors:
    wrong = [label.spam for label, points in scored if _cost(label, points)]
    return Errors(wrong.count(False), wrong.count(True))


def _extra_costs(tried: list[Tried]) -> list[int]:
    return [_cost(one.label, one.candidate) - _cost(one.label, one.serving) for one in tried]


def _clearly_worse(tried: list[Tried], tolerance: float) -> bool:
    extra = _extra_costs(tried)
    return sum(extra) > max(_CLEARLY * math.hypot(*extra), tolerance * len(extra))
