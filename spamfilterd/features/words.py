"""The first group of feature ids: a text's tokens, and each neighbouring pair of them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilterd.features.characters import Hashes

Ids = NDArray[np.uint32]

WORD_BITS = 19
MIXER = np.uint32(0x9E3779B1)  # spreads a hash over its high bits, which become the id
_PAIR_MIXER = np.uint32(0x85EBCA6B)
_SHIFT = np.uint32(32 - WORD_BITS)


class WordIds(NamedTuple):
    """In the text's order, repeats included."""

    tokens: Ids
    pairs: Ids


def word_ids(tokens: Hashes) -> WordIds:
    pairs = tokens[:-1] * _PAIR_MIXER + tokens[1:]
    return WordIds(tokens * MIXER >> _SHIFT, pairs * MIXER >> _SHIFT)


def first_of_each(ordered: Ids) -> NDArray[np.bool_]:
    """Marks each value's first place in a sorted array. np.unique takes several times as long."""
    is_first = np.empty(len(ordered), bool)
    is_first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], is_first[1:])
    return is_first
