"""With too few of a class to test a model on, the starter is only adjusted to fit the examples.

A model of a thousand ham and three spam would call nearly everything ham. So the starter keeps its
weights and its threshold, and gets the smallest change that puts the newest examples right.
"""

from collections.abc import Sequence

import numpy as np

from spamfilterd.model.linear import SPAM_POINTS, Model
from spamfilterd.training import prior
from spamfilterd.training.calibration import POINTS_PER_LOG_ODDS, USUAL_THRESHOLD
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import (
    PASSAGE_SHARE,
    Floats,
    by_class,
    labels,
    margin_model,
    margins,
    statistics,
    svm_weights,
)

# With more spam, a few ham could not keep common words from counting as spam.
MOST_SPAM, SPAM_FOR_EACH_HAM = 10, 3
MOST_HAM = 4000  # this bounds the SVM's memory
CLEARANCE = 1.5  # in log-odds: how far from the threshold each example should end up
_STAY = 0.01  # for an example that is clear of it already, and should come no closer


def adjusted(starter: Model, examples: Sequence[Example]) -> Model:
    """In log-odds, with the starter's threshold at the usual one. `examples` come oldest first."""
    ham, spam = by_class(examples)
    examples = ham[-MOST_HAM:] + spam[-min(MOST_SPAM, SPAM_FOR_EACH_HAM * len(ham)) :]
    known = prior.masses(starter)
    mass = np.where(known > 0, known, statistics(examples, "svm").mass)
    bias = USUAL_THRESHOLD + (starter.scaling.bias - SPAM_POINTS) / POINTS_PER_LOG_ODDS
    signs = {name: points / POINTS_PER_LOG_ODDS for name, points in starter.sign_points.items()}

    def with_weights(weights: Floats) -> Model:
        return margin_model(weights, mass, bias, PASSAGE_SHARE, signs)

    weights = prior.text_weights(starter)
    above = margins(with_weights(weights), examples) - USUAL_THRESHOLD
    needed = np.maximum(CLEARANCE - np.where(labels(examples), above, -above), _STAY)
    return with_weights(weights + svm_weights(examples, mass, needed))
