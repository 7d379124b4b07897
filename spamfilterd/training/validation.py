"""Scores of mail that a model was not fitted to, and their summary for the user."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtri

from spamfilterd.evaluation.metrics import Scores, confusion, ranking_error
from spamfilterd.model.linear import Model
from spamfilterd.training import folds
from spamfilterd.training.calibration import SHOWN_FROM, Thresholds, suspect_labels
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import labels, margins

MIN_PER_CLASS = 10
_ENOUGH_SPAM = 200


class HeldOut(NamedTuple):
    ham: Scores
    spam: Scores
    by_time: bool


def hold_out(
    examples: Sequence[Example], fit: Callable[[Sequence[Example]], Model], budget: float
) -> HeldOut:
    """Fold after fold, until there is enough ham to show `budget`."""
    spam, by_time = labels(examples), folds.are_dated(examples)
    scores = np.full(len(examples), np.nan)
    if min(spam.sum(), (~spam).sum()) >= MIN_PER_CLASS:
        for fitted, held in (folds.later_mail if by_time else folds.other_mail)(examples):
            if spam[fitted].any() and not spam[fitted].all():
                model = fit(list(compress(examples, fitted)))
                scores[held] = margins(model, list(compress(examples, held)))
            scored = spam[~np.isnan(scores)]
            if budget * (~scored).sum() >= SHOWN_FROM and scored.sum() >= _ENOUGH_SPAM:
                break
    known = ~np.isnan(scores)
    return HeldOut(scores[known & ~spam], scores[known & spam], by_time)


def summarise(held: HeldOut, thresholds: Thresholds, budget: float) -> dict[str, Any]:
    """What a model keeps in `info.details["held_out"]`. Empty if nothing could be held out."""
    ham, spam = held.ham, held.spam
    if not len(ham) or not len(spam):
        return {}
    tagged, rejected = (confusion(ham, spam, threshold) for threshold in thresholds)
    wrong = tagged.false_positives
    return {
        "by_time": held.by_time,
        "ham": len(ham),
        "spam": len(spam),
        "budget": budget,
        "ham_to_show_budget": round(SHOWN_FROM / budget),
        "false_positives": wrong,
        "false_positive_bound": float(bdtri(wrong, len(ham), 0.05)) if wrong < len(ham) else 1.0,
        "missed": tagged.missed,
        "ham_rejected": rejected.false_positives,
        "spam_rejected": rejected.spam_right,
        "ranking_error": ranking_error(ham, spam),
        "suspect_labels": suspect_labels(ham, spam),
    }
