"""Train the two textbook methods, `classic-nb` and `classic-svm`, into ordinary models.

Mail is streamed, and only its token counts are kept. The method's own boundary becomes 5 points.
Too little mail raises SpamfilterError.
"""

import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.parallel import ordered_map
from spamfilterd.evaluation.metrics import Scores, confusion, ranking_error
from spamfilterd.features.classic import stem_tokens, wordpunct_tokens
from spamfilterd.features.vocabulary import VocabularyFeatures
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, Model, ModelInfo, Scaling
from spamfilterd.training.classic.bayes import Fitted, Labels, cross_validate, fit_bayes
from spamfilterd.training.classic.svm import commonest, fit_svm, presence, search_c


@dataclass(frozen=True)
class ClassicOptions:
    smoothing: str = "add-one"  # or "lidstone", "absolute-discount"
    unseen_words: str = "ignore"  # or "singletons"
    seed: int = 0


class Counted(NamedTuple):
    counts: csr_matrix  # a row per message, a column per word
    spam: Labels
    vocabulary: list[str]


DEFAULTS = ClassicOptions()


def train_classic(
    algorithm: str, messages: Iterable[tuple[bytes, bool]], options: ClassicOptions = DEFAULTS
) -> Model:
    return fit_classic(algorithm, count_tokens(algorithm, messages), options)


def count_tokens(algorithm: str, messages: Iterable[tuple[bytes, bool]]) -> Counted:
    tokenize = wordpunct_tokens if algorithm == "classic-nb" else stem_tokens
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    columns, values, row_ends, labels = array("i"), array("i"), array("q", [0]), []
    for tokens, spam in ordered_map(
        lambda item: (Counter(tokenize(item[0])), item[1]), messages, lambda item: len(item[0])
    ):
        columns.extend(map(numbers.__getitem__, tokens))
        values.extend(tokens.values())
        row_ends.append(len(columns))
        labels.append(spam)
    if len(set(labels)) < 2:
        raise SpamfilterError(f"{algorithm} needs both ham and spam")
    counts = csr_matrix((values, columns, row_ends), shape=(len(labels), len(numbers)))
    return Counted(counts, np.array(labels), list(numbers))


def fit_classic(algorithm: str, counted: Counted, options: ClassicOptions = DEFAULTS) -> Model:
    counts, spam, vocabulary = counted
    per_message = np.asarray(counts.sum(axis=1)).ravel()
    details: dict[str, Any] = {
        "options": asdict(options),
        "tokens": {"ham": int(per_message[~spam].sum()), "spam": int(per_message[spam].sum())},
        "types": len(vocabulary),
    }
    if algorithm == "classic-nb":
        variant = options.smoothing, options.unseen_words
        chosen, margins, curve = cross_validate(counts, spam, *variant, options.seed)
        fitted = fit_bayes(counts, spam, *variant, chosen)
        parameter, method, held_spam = "alpha", "cross-validation", spam
    else:
        chosen, test, margins, curve = search_c(counts, spam, options.seed)
        columns = commonest(counts)
        machine = fit_svm(presence(counts, columns), spam, chosen)
        fitted = Fitted(machine.coef_[0], float(machine.intercept_[0]), 0.0)
        vocabulary = [vocabulary[column] for column in columns]
        parameter, method, held_spam = "C", "the test fifth of a 60/20/20 split", spam[test]
    if curve:
        details["search"] = {"parameter": parameter, "chosen": chosen, "curve": curve}
    points_per_unit = 1.0
    if margins is not None:
        ham_margins, spam_margins = margins[~held_spam], margins[held_spam]
        details["classic_held_out"] = {
            "method": method,
            "ranking_error": ranking_error(ham_margins, spam_margins),
            **confusion(ham_margins, spam_margins, 0)._asdict(),
        }
        points_per_unit = _points_per_unit(ham_margins, spam_margins)
    info = ModelInfo(
        algorithm=algorithm,
        created=time.time(),
        ham=int((~spam).sum()),
        spam=int(spam.sum()),
        body_only=algorithm == "classic-svm",
        details=details,
    )
    return _as_model(vocabulary, fitted, points_per_unit, info)


def _as_model(
    vocabulary: list[str], fitted: Fitted, points_per_unit: float, info: ModelInfo
) -> Model:
    """The method's own decision boundary is at SPAM_POINTS. The last row is for unseen words."""
    table = np.ones((len(vocabulary) + 1, 2))
    table[:-1, 0], table[-1] = fitted.weights, (fitted.unseen_weight, 0)
    scaling = Scaling(float(SPAM_POINTS + fitted.bias * points_per_unit), float(points_per_unit))
    return Model(info, VocabularyFeatures(info.algorithm, vocabulary), table, scaling)


def _points_per_unit(ham: Scores, spam: Scores) -> float:
    """Put the reject score beyond typical spam, and twice as far out as any held-out ham."""
    reach = max(2 * float(ham.max()), float(np.median(spam)), 1.0)
    return (REJECT_POINTS - SPAM_POINTS) / reach
