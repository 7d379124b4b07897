"""A linear SVM on the presence of the commonest stems, with C chosen on a 60/20/20 split.

Raises SpamfilterError below MIN_PER_CLASS messages of a class, which the split needs.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.evaluation.metrics import Scores
from spamfilterd.training.classic.bayes import Labels

STEMS = 1000
C_VALUES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MIN_PER_CLASS = 5

Indices = NDArray[np.intp]


class Search(NamedTuple):
    c: float
    test: Indices
    test_margins: Scores
    curve: list[dict[str, Any]]


def commonest(counts: csr_matrix) -> Indices:
    totals = np.asarray(counts.sum(axis=0)).ravel()
    return np.argsort(-totals, kind="stable")[: min(STEMS, np.count_nonzero(totals))]


def presence(counts: csr_matrix, columns: Indices) -> csr_matrix:
    if not len(columns):
        raise SpamfilterError("classic-svm reads only the body, and these messages have none")
    return (counts[:, columns] > 0).astype(float)


def fit_svm(features: csr_matrix, spam: Labels, c: float) -> LinearSVC:
    # The primal solver is deterministic, also when several threads run it.
    return LinearSVC(C=c, dual=False).fit(features, spam)


def search_c(counts: csr_matrix, spam: Labels, seed: int) -> Search:
    """Fit on 60%, choose C on 20%, and score the last 20% with the chosen machine."""
    if min(spam.sum(), (~spam).sum()) < MIN_PER_CLASS:
        raise SpamfilterError(f"classic-svm needs at least {MIN_PER_CLASS} ham and as many spam")
    training, rest = train_test_split(
        np.arange(len(spam)), test_size=0.4, stratify=spam, random_state=seed
    )
    validation, test = train_test_split(rest, test_size=0.5, stratify=spam[rest], random_state=seed)
    features = presence(counts, commonest(counts[training]))
    fitting = features[training]
    fitting.sort_indices()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # validation judges such a C anyway
        machines = Parallel(n_jobs=-1, prefer="threads")(
            delayed(fit_svm)(fitting, spam[training], c) for c in C_VALUES
        )
    curve = [
        {
            "value": machine.C,
            "training": 1 - machine.score(fitting, spam[training]),
            "validation": 1 - machine.score(features[validation], spam[validation]),
        }
        for machine in machines
    ]
    best = machines[int(np.argmin([point["validation"] for point in curve]))]
    return Search(best.C, test, best.decision_function(features[test]), curve)
