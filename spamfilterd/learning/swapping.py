"""Noticing that ham was given as spam and spam as ham, by a model that has seen none of it."""

from collections.abc import Sequence

import numpy as np

from spamfilterd.model.linear import SPAM_POINTS

LEAST_PER_CLASS = 10
INVERTED_PAIRS = 0.75
# Spam that a model missed mostly comes nearer to the threshold than this. Ordinary ham does not.
NEAR_MISS_POINTS = 4.0

# Whether each message is labelled as spam, and its points.
Scored = Sequence[tuple[bool, float]]


def is_inverted(scored: Scored) -> bool:
    """Whether the model ranks most pairs the wrong way round, as it does its own mistakes too."""
    ham, spam = _by_class(scored)
    if min(len(ham), len(spam)) < LEAST_PER_CLASS:
        return False
    return bool(np.searchsorted(spam, ham).sum() > INVERTED_PAIRS * len(ham) * len(spam))


def looks_swapped(scored: Scored) -> bool:
    """Whether they are inverted by more than reports of the model's mistakes would be."""
    spam = _by_class(scored)[1]
    return is_inverted(scored) and spam[len(spam) // 2] < SPAM_POINTS - NEAR_MISS_POINTS


def _by_class(scored: Scored) -> list[list[float]]:
    return [sorted(points for spam, points in scored if spam == side) for side in (False, True)]
