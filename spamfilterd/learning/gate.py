"""The gate: a candidate goes live unless it is clearly worse than the active base model.

Both are tried on the newest labels, which neither was fitted to. A false positive costs as much as
ten missed spams. "Clearly" is a one-sided paired test at 5%. At most MAX_TRIED messages of each
class are scored in each check.
"""

import math
from collections.abc import Callable, Sequence

import msgspec

from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.store.ledger import Label

HELD_OUT_SHARE = 0.25
MAX_TRIED = 1000
_CLEARLY = 1.645  # standard errors
_TOLERATED_RELAPSE = 0.2  # in cost per message, on mail that the active model was fitted to

# The points that the active model and the candidate give each of these labels' messages.
Scorer = Callable[[Sequence[Label]], list[tuple[Label, float, float]]]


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
            f"spam, against {self.active.false_positives} and {self.active.missed}"
        )


def hold_out(labels: Sequence[Label], fitted_through: int) -> list[Label]:
    """The newest of each class among the labels that the active model has not seen."""
    held: list[Label] = []
    for spam in (False, True):
        new = [label for label in labels if label.spam == spam and label.id > fitted_through]
        new.sort(key=lambda label: label.sent if label.bulk else label.taught, reverse=True)
        held += new[: min(int(len(new) * HELD_OUT_SHARE), MAX_TRIED)]
    return held


def judge(
    labels: Sequence[Label], held: Sequence[Label], fitted_through: int, score: Scorer
) -> Judgement:
    """Judge a candidate that was fitted to `labels` without `held`."""
    tried = score(held)
    imported = [label for label in labels if label.bulk and label.id > fitted_through]
    settled = [label for label in labels if label.id <= fitted_through]
    passed, reason = False, "it is clearly worse than the active model"
    # Wrong labels would vouch for themselves among the newest, so two checks look elsewhere.
    if _swapped(score(_newest(imported, 200))):
        reason = "the imported ham looks like spam, and the spam like ham"
    elif _clearly_worse(score(_newest(settled, MAX_TRIED)), _TOLERATED_RELAPSE):
        reason = "it gets wrong what the active model had learnt"
    elif not _clearly_worse(tried, 0.0):
        passed = True
        reason = "it is not clearly worse" if tried else "there was no new mail to try it on"
    spam = sum(label.spam for label, _, _ in tried)
    active = _errors([(label, points) for label, points, _ in tried])
    candidate = _errors([(label, points) for label, _, points in tried])
    return Judgement(passed, reason, len(tried) - spam, spam, active, candidate)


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


def _clearly_worse(scored: list[tuple[Label, float, float]], tolerance: float) -> bool:
    extra = [_cost(label, new) - _cost(label, old) for label, old, new in scored]
    return sum(extra) > max(_CLEARLY * math.hypot(*extra), tolerance * len(extra))


def _swapped(scored: list[tuple[Label, float, float]]) -> bool:
    """Whether the active model ranks nine in ten pairs of ham and spam the wrong way round."""
    ham = [points for label, points, _ in scored if not label.spam]
    spam = [points for label, points, _ in scored if label.spam]
    inverted = sum(high > low for high in ham for low in spam)
    return min(len(ham), len(spam)) >= 10 and inverted > 0.9 * len(ham) * len(spam)
