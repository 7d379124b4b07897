"""The three algorithms on hashed features. Each gives a model whose score is a raw margin:
about -1 for typical ham, and +1 for typical spam.

Time is linear in the examples. The SVM sees at most MAX_WORKING_IDS feature ids at once.
docs/model.md says how the constants were chosen.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from spamfilterd.evaluation.metrics import Scores
from spamfilterd.features.hashed import GROUP_STARTS, KINDS, SLOTS, HashedFeatures
from spamfilterd.model.linear import Model, ModelInfo, Scaling
from spamfilterd.training.examples import Example

Floats = NDArray[np.float64]

SMOOTHING = 0.1  # messages, added to each count
RATIO_POWER, RARITY_POWER = 0.7, 2.5
BASE_MASS = 10.0  # in average features
GROUP_WEIGHTS = {"subject": 0.9, "address": 0.55, "header": 1.0, "link": 0.3, "structure": 0.7}
PASSAGE_SHARE = 0.8
SVM_C = 4.0
SVM_BIAS = -0.5  # fixed, so that mail of an unknown kind is ham until shown otherwise
NB_SHARE = {"nbsvm": 0.5, "svm": 0.0, "nb": 1.0}

FIRST_ROUND_EXAMPLES = 4000
MAX_WORKING_IDS = 16_000_000
_NEAR_MARGIN = 1.1
_COUNTED_AT_ONCE = 2000
_GROUP_SIZES = np.diff(GROUP_STARTS).astype(np.intp)


class Statistics(NamedTuple):
    """Per feature: how much it counts, and its Naive Bayes weight."""

    mass: Floats
    bayes: Floats


def statistics(examples: Sequence[Example], algorithm: str) -> Statistics:
    ham, spam = by_class(examples)
    in_ham, in_spam = _count(ham), _count(spam)
    seen = np.flatnonzero(in_ham + in_spam)
    in_ham, in_spam = in_ham[seen], in_spam[seen]
    # Equal for both classes as a share, so that a rare feature does not lean to the smaller one.
    extra = 2 * SMOOTHING / len(examples)
    ratio = np.log((in_spam / len(spam) + extra) / (in_ham / len(ham) + extra))
    messages = in_ham + in_spam
    mass = np.log((len(examples) + 1) / (messages + 0.5)) ** RARITY_POWER
    if algorithm == "nbsvm":
        mass *= np.abs(ratio) ** RATIO_POWER + 1e-3
    group = GROUP_STARTS.searchsorted(seen, "right") - 1
    mass *= (np.bincount(group, messages)[group]) / np.bincount(group, messages * mass)[group]
    found = Statistics(np.zeros(SLOTS), np.zeros(SLOTS))
    found.mass[seen] = mass
    found.bayes[seen] = ratio if algorithm == "nb" else np.sign(ratio) * mass
    return found


def fit_margin(
    examples: Sequence[Example], algorithm: str, found: Statistics, svm_bias: float = SVM_BIAS
) -> Model:
    """`examples` hold both classes."""
    sample = _sample(examples)
    weights, bias, share = np.zeros(SLOTS), 0.0, NB_SHARE[algorithm]
    if share:
        bayes = found.bayes * _by_group()
        scores = margins(margin_model(bayes, found.mass, 0), sample)
        spam = labels(sample)
        low, high = scores[~spam].mean(), scores[spam].mean()
        stretch = 2 * share / max(high - low, 1e-6)
        weights, bias = bayes * stretch, -stretch * (low + high) / 2
    if share < 1:
        svm = _fit_svm(sample, found.mass, svm_bias)
        if len(sample) < len(examples):
            svm = _fit_svm(_hardest(svm, examples, sample), found.mass, svm_bias)
        weights += (1 - share) * svm.table[:, 0]
        bias += (1 - share) * svm.scaling.bias
    return margin_model(weights, found.mass, bias, PASSAGE_SHARE)


def margin_model(
    weights: Floats,
    mass: Floats,
    bias: float,
    passage_share: float = 0.0,
    signs: Mapping[str, float] | None = None,
) -> Model:
    table = np.column_stack([weights, mass]).astype(np.float32)
    scaling = Scaling(
        float(bias), base_masses=[BASE_MASS] * len(KINDS), passage_share=passage_share
    )
    return Model(ModelInfo("margin", 0, 0, 0), HashedFeatures(), table, scaling, signs)


def margins(model: Model, examples: Sequence[Example]) -> Scores:
    return np.array([model.score_ids(one.ids, one.passages, one.signs) for one in examples])


def labels(examples: Sequence[Example]) -> NDArray[np.bool_]:
    return np.array([example.spam for example in examples], bool)


def by_class(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The ham and the spam, each in the order given."""
    return [one for one in examples if not one.spam], [one for one in examples if one.spam]


def _count(examples: Sequence[Example]) -> Floats:
    counts = np.zeros(SLOTS)
    for start in range(0, len(examples), _COUNTED_AT_ONCE):
        ids = np.concatenate([one.ids for one in examples[start : start + _COUNTED_AT_ONCE]])
        counts += np.bincount(ids, minlength=SLOTS)
    return counts


def _sample(examples: Sequence[Example]) -> Sequence[Example]:
    """All of a small set, or an even sample of each class."""
    if len(examples) <= 1.5 * FIRST_ROUND_EXAMPLES:
        return examples
    return [
        example
        for members in by_class(examples)
        for example in members[:: -(-2 * len(members) // FIRST_ROUND_EXAMPLES)]
    ]


def _hardest(first: Model, examples: Sequence[Example], sample: Sequence[Example]) -> list[Example]:
    """Those near the first round's boundary. The others would not move the SVM."""
    room = margins(first, examples) * np.where(labels(examples), 1, -1)
    near = np.flatnonzero(room <= max(_NEAR_MARGIN, np.quantile(room, 0.02))).tolist()
    # Too many are thinned out evenly: the very hardest would be mostly wrong labels.
    ids = sum(len(examples[place].packed_ids) // 2 for place in near)
    chosen = [examples[place] for place in near[:: -(-ids // MAX_WORKING_IDS)]]
    return [*chosen, sample[0], sample[-1]]  # one of each class, whatever was chosen


def _fit_svm(examples: Sequence[Example], mass: Floats, bias: float) -> Model:
    needed = np.where(labels(examples), 1 - bias, 1 + bias)
    return margin_model(svm_weights(examples, mass, needed), mass, bias)


def svm_weights(examples: Sequence[Example], mass: Floats, needed: Floats) -> Floats:
    """The smallest that move each example towards its own class by what it needs, which is above 0.

    LinearSVC takes no such margins. Dividing a row by its own, and weighting it by the square of
    that, gives the same loss.
    """
    blank, spam, by_group = margin_model(np.zeros(SLOTS), mass, 0), labels(examples), _by_group()
    rows = [example.ids for example in examples]
    edges = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    ids = np.concatenate(rows, dtype=np.int32, casting="unsafe")
    values = np.empty(len(ids))
    for row, start, need in zip(rows, edges, needed, strict=False):
        values[start : start + len(row)] = blank.values(row) * by_group.take(row) / need
    del rows
    svm = LinearSVC(C=SVM_C, dual=True, tol=0.05, max_iter=100, fit_intercept=False, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # only contradictory labels get there
        svm.fit(sparse.csr_array((values, ids, edges), (len(examples), SLOTS)), spam, needed**2)
    weights: Floats = svm.coef_[0] * np.sqrt(mass) * by_group
    return weights


def _by_group() -> Floats:
    """Each feature's group's weight."""
    return np.repeat([GROUP_WEIGHTS.get(kind, 1.0) for kind in KINDS], _GROUP_SIZES)
