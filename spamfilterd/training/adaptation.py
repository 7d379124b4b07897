"""A margin model that adds the site's own fit to a prior model.

The prior never saw the site's mail, so the share of the site's spam that it catches is a fair test.
It is trusted by that share, and less as the site's labels grow.
"""

from collections.abc import Sequence

from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, Model
from spamfilterd.training.calibration import REJECT_MARGIN, USUAL_THRESHOLD
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import Statistics, fit_margin, margin_model, margins, statistics

FULLY_TRUSTED_RECALL = 0.4
HALF_TRUST_LABELS = 1000  # of the rarer class
PRIOR_WEIGHT, OWN_WEIGHT = 0.9, 0.35  # at full trust; with none they are 0 and 1
UNTRUSTED_LIFT = 0.1  # where the prior misses most spam, caution costs more than it saves
_BENEFIT_OF_DOUBT = 2  # messages
_POINTS_PER_MARGIN = (REJECT_POINTS - SPAM_POINTS) / REJECT_MARGIN


def fit_with_prior(examples: Sequence[Example], algorithm: str, prior: Model) -> Model:
    """`examples` hold both classes. The prior's SPAM_POINTS are put at the usual threshold."""
    trust, own, scaling = _trust(examples, prior), statistics(examples, algorithm), prior.scaling
    # One table has one mass per feature, so both sets of weights are scaled by a blend.
    mass = (1 - trust / 2) * own.mass + trust / 2 * scaling.mass_unit * prior.table[:, 1]
    fitted = fit_margin(examples, algorithm, Statistics(mass, own.bayes))
    prior_weights = prior.table[:, 0] * (scaling.weight_unit / _POINTS_PER_MARGIN)
    prior_bias = USUAL_THRESHOLD + (scaling.bias - SPAM_POINTS) / _POINTS_PER_MARGIN
    prior_share, own_share = trust * PRIOR_WEIGHT, 1 - trust * (1 - OWN_WEIGHT)
    return margin_model(
        own_share * fitted.table[:, 0] + prior_share * prior_weights,
        mass,
        own_share * fitted.scaling.bias + prior_share * prior_bias + (1 - trust) * UNTRUSTED_LIFT,
    )


def _trust(examples: Sequence[Example], prior: Model) -> float:
    spam = [example for example in examples if example.spam]
    caught = int((margins(prior, spam) >= SPAM_POINTS).sum())
    recall = (caught + _BENEFIT_OF_DOUBT) / (len(spam) + _BENEFIT_OF_DOUBT)
    rarer = min(len(spam), len(examples) - len(spam))
    return min(1.0, recall / FULLY_TRUSTED_RECALL) ** 2 / (1 + rarer / HALF_TRUST_LABELS)
