"""Scores of mail that a model was not fitted to, and their summary for the user."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtri

from spamfilterd.evaluation.held_out import MIN_PER_CLASS
from spamfilterd.evaluation.metrics import Scores, confusion, ranking_error
from spamfilterd.model.linear import Model
from spamfilterd.training import folds
from spamfilterd.training.calibration import PROVING_HAM, SHOWN_FROM, Thresholds, suspect_labels
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import Floats, labels, margins

# Time order shows drift, but holds out only the later mail. A smaller set needs all of its own.
BY_TIME_FROM = 2000
_ENOUGH_SPAM = 200


class HeldOut(NamedTuple):
    examples: list[Example]
    scores: Floats  # a row for each example, and a column for each model that `fit` gave
    by_time: bool


def hold_out(
    examples: Sequence[Example], fit: Callable[[Sequence[Example]], list[Model]], budget: float
) -> HeldOut | None:
    """Fold after fold, until there is enough ham to show `budget`. None if mail is too scarce."""
    spam = labels(examples)
    if min(spam.sum(), (~spam).sum()) < MIN_PER_CLASS:
        return None
    by_time = len(examples) >= BY_TIME_FROM and folds.are_dated(examples)
    held: list[Example] = []
    scores = []
    for to_fit, to_hold in (folds.later_mail if by_time else folds.other_mail)(examples):
        if spam[to_fit].any() and not spam[to_fit].all() and to_hold.any():
            fold, models = list(compress(examples, to_hold)), fit(list(compress(examples, to_fit)))
            scores.append(np.column_stack([margins(model, fold) for model in models]))
            held += fold
        held_spam = int(labels(held).sum())
        if budget * (len(held) - held_spam) >= SHOWN_FROM and held_spam >= _ENOUGH_SPAM:
            break
    has_both_classes = 0 < held_spam < len(held)
    return HeldOut(held, np.concatenate(scores), by_time) if has_both_classes else None


def summarise(
    ham: Scores, spam: Scores, by_time: bool, thresholds: Thresholds, budget: float
) -> dict[str, Any]:
    """What a model keeps in `info.details["held_out"]`."""
    tagged, rejected = (confusion(ham, spam, threshold) for threshold in thresholds)
    wrong = tagged.false_positives
    return {
        "by_time": by_time,
        "ham": len(ham),
        "spam": len(spam),
        "budget": budget,
        "ham_to_show_budget": round(SHOWN_FROM / budget),
        "ham_to_reject": PROVING_HAM,
        "false_positives": wrong,
        "false_positive_bound": float(bdtri(wrong, len(ham), 0.05)) if wrong < len(ham) else 1.0,
        "missed": tagged.missed,
        "ham_rejected": rejected.false_positives,
        "spam_rejected": rejected.spam_right,
        "ranking_error": ranking_error(ham, spam),
        "suspect_labels": suspect_labels(ham, spam),
    }
