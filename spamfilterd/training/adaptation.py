"""A margin model that starts from a prior one, and leans on the site's own mail as that grows."""

from collections.abc import Sequence

from spamfilterd.model.linear import SPAM_POINTS, Model
from spamfilterd.training.calibration import USUAL_THRESHOLD
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import Statistics, fit_margin, labels, margin_model, statistics

HALF_WEIGHT_LABELS = 12  # with this many of the rarer class, the site's mail and the prior tie
PRIOR_POINTS_PER_MARGIN = 20.0


def fit_with_prior(examples: Sequence[Example], algorithm: str, prior: Model) -> Model:
    """`examples` hold both classes. The prior's SPAM_POINTS lie at the usual threshold."""
    spam = labels(examples)
    rarer = min(spam.sum(), (~spam).sum())
    share = rarer / (rarer + HALF_WEIGHT_LABELS)
    own, scaling = statistics(examples, algorithm), prior.scaling
    # One table has one mass per feature, so both sets of weights are scaled by the blend.
    mass = share * own.mass + (1 - share) * scaling.mass_unit * prior.table[:, 1]
    fitted = fit_margin(examples, algorithm, Statistics(mass, own.bayes))
    prior_weights = prior.table[:, 0] * (scaling.weight_unit / PRIOR_POINTS_PER_MARGIN)
    prior_bias = USUAL_THRESHOLD + (scaling.bias - SPAM_POINTS) / PRIOR_POINTS_PER_MARGIN
    return margin_model(
        share * fitted.table[:, 0] + (1 - share) * prior_weights,
        mass,
        share * fitted.scaling.bias + (1 - share) * prior_bias,
    )
