"""From examples to a validated, calibrated model. Equal examples give equal weights.

Raises SpamfilterError for a missing class.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.model.linear import Model, ModelInfo
from spamfilterd.training.adaptation import fit_with_prior
from spamfilterd.training.calibration import USUAL_BUDGET, choose_thresholds, in_points
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import fit_margin, labels, statistics
from spamfilterd.training.validation import hold_out, summarise


@dataclass(frozen=True)
class Options:
    algorithm: str = "nbsvm"
    false_positives: float = USUAL_BUDGET
    body_only: bool = False


def train(examples: Sequence[Example], options: Options, prior: Model | None = None) -> Model:
    """With a prior, one class is no error: it cannot improve on the prior, which comes back."""
    spam = int(labels(examples).sum())
    ham = len(examples) - spam
    if not ham or not spam:
        if prior:
            return prior
        raise SpamfilterError(f"there is no {'spam' if ham else 'ham'} to train on")

    def fit(some: Sequence[Example]) -> Model:
        if prior:
            return fit_with_prior(some, options.algorithm, prior)
        return fit_margin(some, options.algorithm, statistics(some, options.algorithm))

    held = hold_out(examples, fit, options.false_positives)
    thresholds = choose_thresholds(held.ham, held.spam, options.false_positives)
    details = {"held_out": summarise(held, thresholds, options.false_positives)}
    info = ModelInfo(options.algorithm, time.time(), ham, spam, options.body_only, details)
    return in_points(fit(examples), thresholds, info)
