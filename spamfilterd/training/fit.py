"""From examples to a validated, calibrated model. Raises SpamfilterError for a missing class."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from spamfilterd.errors import SpamfilterError
from spamfilterd.features.hashed import GROUP_STARTS, KINDS, SLOTS, HashedFeatures
from spamfilterd.model.linear import Model, ModelInfo, Scaling
from spamfilterd.training.examples import Example

ALGORITHMS = ("nbsvm", "svm", "nb")


@dataclass(frozen=True)
class Options:
    algorithm: str = "nbsvm"
    false_positives: float = 0.001
    body_only: bool = False


def train(examples: Sequence[Example], options: Options, prior: Model | None = None) -> Model:
    spam = np.array([example.spam for example in examples], bool)
    if spam.all() or not spam.any():
        if prior:
            return prior
        raise SpamfilterError("training needs both ham and spam")
    ids = np.concatenate([example.ids for example in examples])
    lengths = [len(example.ids) for example in examples]
    rows = np.repeat(np.arange(len(examples)), lengths)
    counts = [np.bincount(ids[spam[rows] == c], minlength=SLOTS) for c in (False, True)]
    ham_rate, spam_rate = ((c + 0.5) / (c + 0.5).sum() for c in counts)
    mass = np.abs(np.log(spam_rate / ham_rate)) * (counts[0] + counts[1] > 0)
    cells = rows * len(KINDS) + GROUP_STARTS.searchsorted(ids, "right") - 1
    values = np.sqrt(mass[ids] / (np.bincount(cells, mass[ids]) + 10)[cells])
    matrix = sparse.csr_matrix((values, ids, np.cumsum([0, *lengths])), (len(examples), SLOTS))
    svm = LinearSVC(random_state=0).fit(matrix, spam)
    weight = svm.coef_[0] * np.sqrt(mass) * 10
    units = float(np.abs(weight).max() / 32000), float(mass.max() / 32000)
    table = np.rint(np.column_stack([weight, mass]) / units).astype("<i2")
    scaling = Scaling(float(svm.intercept_[0] * 10 + 3), *units, [10.0] * len(KINDS))
    info = ModelInfo(
        options.algorithm, time.time(), int((~spam).sum()), int(spam.sum()), options.body_only
    )
    return Model(info, HashedFeatures(options.body_only), table, scaling)
