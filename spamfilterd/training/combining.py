"""How much each text score and each of the sender's signs should count.

This is logistic regression with a normal prior on every weight, fitted to text scores of mail that
the text's models had not seen. With few labels the weights stay near their priors, and a sign
never crosses to the other side of zero. Time is linear in the messages.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from spamfilterd.checks.sender.catalogue import SIGNS
from spamfilterd.training.linear import Floats

_COLUMNS = {name: column for column, name in enumerate(SIGNS)}
_BIAS_SPREAD = 10.0
_Bounds = tuple[float | None, float | None]


class Belief(NamedTuple):
    """A normal prior."""

    mean: float
    spread: float


class Combination(NamedTuple):
    """Weights that turn text scores and signs into log-odds of spam."""

    bias: float
    texts: list[float]
    signs: dict[str, float]

    def log_odds(self, texts: Floats, signs: Sequence[Sequence[str]]) -> Floats:
        from_signs = [sum([self.signs.get(name, 0.0) for name in names]) for names in signs]
        log_odds: Floats = self.bias + texts @ np.array(self.texts) + np.array(from_signs)
        return log_odds


class Observations(NamedTuple):
    texts: Floats  # a row for each message, and a column for each text score
    signs: Sequence[Sequence[str]]
    spam: NDArray[np.bool_]
    weights: Floats  # how many messages each one counts as


def combine(
    seen: Observations, text_priors: Sequence[Belief], sign_priors: Mapping[str, Belief]
) -> Combination:
    """Signs that have no prior are left out."""
    priors = [Belief(0.0, _BIAS_SPREAD), *text_priors]
    priors += [sign_priors.get(name, Belief(0.0, 1.0)) for name in SIGNS]
    means, spreads = np.array(priors).T
    bounds: list[_Bounds] = [(None, None), *[(0.0, None)] * len(text_priors)]
    bounds += [_direction(name) if name in sign_priors else (0.0, 0.0) for name in SIGNS]

    dense = np.column_stack([np.ones(len(seen.spam)), seen.texts])
    features = sparse.hstack([sparse.csr_array(dense), _sign_matrix(seen.signs)], format="csr")
    sides = np.where(seen.spam, 1.0, -1.0)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        margins, offsets = sides * (features @ weights), (weights - means) / spreads
        loss = seen.weights @ np.logaddexp(0, -margins) + offsets @ offsets / 2
        return loss, offsets / spreads - features.T @ (seen.weights * sides * expit(-margins))

    fitted = minimize(loss_and_gradient, means, jac=True, method="L-BFGS-B", bounds=bounds).x
    bias, *rest = fitted.tolist()
    signs = zip(SIGNS, rest[len(text_priors) :], strict=True)
    return Combination(bias, rest[: len(text_priors)], {name: w for name, w in signs if w})


def _direction(name: str) -> _Bounds:
    prior = SIGNS[name].prior
    return (0.0 if prior > 0 else None, 0.0 if prior < 0 else None)


def _sign_matrix(signs: Sequence[Sequence[str]]) -> sparse.csr_array:
    columns = [_COLUMNS[name] for names in signs for name in names]
    row_ends = np.cumsum([0, *map(len, signs)])
    return sparse.csr_array((np.ones(len(columns)), columns, row_ends), (len(signs), len(SIGNS)))
