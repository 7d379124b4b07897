"""Multinomial Naive Bayes on a matrix of token counts, as a linear model in the log-odds.

Needs one message of each class. Time and memory are linear in the matrix's entries.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import MultinomialNB

from spamfilterd.evaluation.metrics import Scores, confusion, ranking_error

ALPHAS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
FOLDS = 5
TIE_BREAK = 1e-6  # spam needs the larger posterior; an equal one is ham

Labels = NDArray[np.bool_]


class Fitted(NamedTuple):
    weights: Scores
    bias: float
    unseen_weight: float


def fit_bayes(
    counts: csr_matrix, spam: Labels, smoothing: str, unseen_words: str, alpha: float = 1.0
) -> Fitted:
    """A column that no message uses is outside the vocabulary, and gets the unseen weight."""
    totals = np.stack([counts.T @ (spam == label).astype(float) for label in (False, True)])
    known = totals.any(axis=0)
    weights, unseen_weight = np.zeros(counts.shape[1]), 0.0
    totals = totals[:, known]
    if known.any():
        if smoothing == "absolute-discount":
            likelihood = np.log([_discounted(row) for row in totals])
        else:
            likelihood = MultinomialNB(alpha=alpha).fit(totals, [0, 1]).feature_log_prob_
        if unseen_words == "singletons":
            # Good-Turing: a class meets new words as often as it holds words seen only once.
            singletons = totals[:, totals.sum(axis=0) == 1].sum(axis=1)
            novelty = (singletons + 1) / (totals.sum(axis=1) + 2)
            likelihood += np.log1p(-novelty)[:, None]
            unseen_weight = float(np.log(novelty[1] / novelty[0]))
        weights[:] = unseen_weight
        weights[known] = likelihood[1] - likelihood[0]
    prior = float(np.log(spam.sum() / (~spam).sum()))
    return Fitted(weights, prior - TIE_BREAK, unseen_weight)


def _discounted(counts: Scores) -> Scores:
    """Take Ney's discount off every seen word, and share the sum evenly over the vocabulary."""
    once, twice = np.sum(counts == 1) + 1, np.sum(counts == 2) + 1
    kept = np.maximum(counts - once / (once + 2 * twice), 0)
    total = max(counts.sum(), 1)
    probabilities: Scores = (kept + (total - kept.sum()) / len(counts)) / total
    return probabilities


def cross_validate(
    counts: csr_matrix, spam: Labels, smoothing: str, unseen_words: str, seed: int
) -> tuple[float, Scores | None, list[dict[str, Any]]]:
    """The best alpha, each message's held-out margin with it, and the search's curve."""
    folds = int(min(FOLDS, spam.sum(), (~spam).sum()))
    if folds < 2:
        return 1.0, None, []
    alphas = ALPHAS if smoothing == "lidstone" else (1.0,)
    margins = np.zeros((len(alphas), len(spam)))
    for fitting, held in StratifiedKFold(folds, shuffle=True, random_state=seed).split(spam, spam):
        fitting_counts, held_counts = counts[fitting], counts[held]
        for row, alpha in zip(margins, alphas, strict=True):
            fitted = fit_bayes(fitting_counts, spam[fitting], smoothing, unseen_words, alpha)
            row[held] = held_counts @ fitted.weights + fitted.bias
    errors = [1 - confusion(row[~spam], row[spam], 0).accuracy for row in margins]
    rankings = [ranking_error(row[~spam], row[spam]) for row in margins]
    best = min(range(len(alphas)), key=lambda index: (errors[index], rankings[index]))
    curve = [{"value": a, "validation": e} for a, e in zip(alphas, errors, strict=True)]
    return alphas[best], margins[best], curve[::-1] if len(alphas) > 1 else []
