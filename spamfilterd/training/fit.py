"""From examples to a validated, calibrated model. The same examples in any order give the same.

The site's own text model is tried on mail that it was not fitted to. Those scores decide how it,
the starter's text and the sender's signs are weighed, and where the thresholds lie. Raises
SpamfilterError for a missing class.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.model.linear import MASS, WEIGHT, Model, ModelInfo
from spamfilterd.training import prior
from spamfilterd.training.adjusting import adjusted
from spamfilterd.training.calibration import (
    PROVING_HAM,
    USUAL_BUDGET,
    choose_thresholds,
    in_points,
    suspect_labels,
)
from spamfilterd.training.combining import Belief, Combination, Observations, combine
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import (
    PASSAGE_SHARE,
    Statistics,
    fit_margin,
    labels,
    margin_model,
    statistics,
)
from spamfilterd.training.validation import HeldOut, hold_out, summarise

OWN_TEXT = Belief(14.0, 4.0)  # in log-odds for each unit of the margin


@dataclass(frozen=True)
class Options:
    algorithm: str = "nbsvm"
    false_positives: float = USUAL_BUDGET
    body_only: bool = False


def train(examples: Sequence[Example], options: Options, starter: Model | None = None) -> Model:
    """Without a starter, or for the body alone, the model knows only the site's own text."""
    spam = int(labels(examples).sum())
    ham = len(examples) - spam
    if not ham or not spam:
        raise SpamfilterError(f"there is no {'spam' if ham else 'ham'} to train on")
    examples = sorted(examples, key=lambda one: (one.date or 0.0, one.packed_ids, one.spam))
    starter = None if options.body_only else starter

    def fit_texts(some: Sequence[Example]) -> list[Model]:
        return _text_models(some, options.algorithm, starter)

    held = hold_out(examples, fit_texts, options.false_positives)
    held_ham = held_spam = np.zeros(0)
    if held:
        combination = _weigh(held, starter)
        log_odds = combination.log_odds(held.scores, [one.signs for one in held.examples])
        held_ham, held_spam = log_odds[~labels(held.examples)], log_odds[labels(held.examples)]
        model = _as_one_model(fit_texts(examples), combination)
    elif starter:
        model = adjusted(starter, examples)
    else:
        model = _as_one_model(fit_texts(examples), Combination(0.0, [OWN_TEXT.mean], {}))
    thresholds = choose_thresholds(held_ham, held_spam, options.false_positives)

    summary = held and summarise(
        held_ham, held_spam, held.by_time, thresholds, options.false_positives
    )
    details = {"held_out": summary or {}}
    info = ModelInfo(options.algorithm, time.time(), ham, spam, options.body_only, details)
    return in_points(model, thresholds, info, is_unproven=len(held_ham) < PROVING_HAM)


def _text_models(examples: Sequence[Example], algorithm: str, starter: Model | None) -> list[Model]:
    """The site's own and, on the same masses, the starter's."""
    found = statistics(examples, algorithm)
    if starter is None:
        return [fit_margin(examples, algorithm, found)]
    mass = prior.shared_mass(found.mass, starter)
    own = fit_margin(examples, algorithm, Statistics(mass, found.bayes))
    return [own, margin_model(prior.text_weights(starter), mass, 0.0, PASSAGE_SHARE)]


def _weigh(held: HeldOut, starter: Model | None) -> Combination:
    texts = [OWN_TEXT, prior.TEXT] if starter else [OWN_TEXT]
    signs = prior.sign_beliefs(starter) if starter else {}
    # Mail in the wrong folder would flatten every weight, so the likeliest of it is left out.
    spam, own = labels(held.examples), held.scores[:, 0]
    counts = np.ones(len(spam), bool)
    for is_spam, side in ((False, own), (True, -own)):
        members = np.flatnonzero(spam == is_spam)
        suspects = suspect_labels(side[members], side[spam != is_spam])
        counts[members[np.argsort(-side[members])[:suspects]]] = False
    # Both classes count alike, since the folders' sizes say little of what will arrive.
    weights = counts * np.where(spam, 0.5 / spam.mean(), 0.5 / (1 - spam.mean()))
    seen = Observations(held.scores, [one.signs for one in held.examples], spam, weights)
    return combine(seen, texts, signs)


def _as_one_model(texts: list[Model], combination: Combination) -> Model:
    shares = list(zip(combination.texts, texts, strict=True))
    weights = np.sum([share * model.table[:, WEIGHT] for share, model in shares], axis=0)
    bias = combination.bias + sum(share * model.scaling.bias for share, model in shares)
    return margin_model(weights, texts[0].table[:, MASS], bias, PASSAGE_SHARE, combination.signs)
