"""What a site's model takes from the starter: its reading of text, and its weights for signs.

Both are only where fitting starts. The site's own held-out mail decides how much of each stays,
and the starter's text counts for nothing where it does not help.
"""

import numpy as np

from spamfilterd.checks.sender.catalogue import SIGNS
from spamfilterd.model.linear import MASS, WEIGHT, Model
from spamfilterd.training.calibration import POINTS_PER_LOG_ODDS
from spamfilterd.training.combining import Belief
from spamfilterd.training.linear import Floats

TEXT = Belief(0.5, 0.3)
# A site's own text model already knows much of what the signs say, so they start lower.
SIGN_SHARE, SIGN_SPREAD = 0.7, 0.4
_UNSEEN_MASS_SHARE = 0.3  # more would drown the site's few features among the starter's many
_FIRM_LOG_ODDS = 5.0  # signs of impersonation keep their full weight: few sites have examples


def sign_beliefs(starter: Model) -> dict[str, Belief]:
    beliefs = {}
    for name, sign in SIGNS.items():
        weight = starter.sign_points.get(name, 0.0) / POINTS_PER_LOG_ODDS
        share = 1.0 if sign.prior >= _FIRM_LOG_ODDS else SIGN_SHARE
        beliefs[name] = Belief(share * weight, SIGN_SPREAD)
    return beliefs


def masses(starter: Model) -> Floats:
    found: Floats = starter.table[:, MASS] * starter.scaling.mass_unit
    return found


def shared_mass(own: Floats, starter: Model) -> Floats:
    """One table has one mass for each feature: the site's, or else the starter's."""
    return np.where(own > 0, own, _UNSEEN_MASS_SHARE * masses(starter))


def text_weights(starter: Model) -> Floats:
    """In log-odds."""
    weights: Floats = starter.table[:, WEIGHT] * (starter.scaling.weight_unit / POINTS_PER_LOG_ODDS)
    return weights
