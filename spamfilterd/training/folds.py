"""Which examples to hold out, so that their scores look like those of mail still to come."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from spamfilterd.features.hashed import GROUP_STARTS
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import labels

Mask = NDArray[np.bool_]

_TIME_EDGES = (1.0, 0.85, 0.7, 0.55, 0.4)  # as shares of each class, latest first
_FOLDS = 4
_DATED_SHARE = 0.9
_BANDS, _BAND_IDS = 4, 6


def are_dated(examples: Sequence[Example]) -> bool:
    dates = [example.date for example in examples if example.date is not None]
    return len(dates) >= _DATED_SHARE * len(examples) and len(set(dates)) > len(examples) / 10


def later_mail(examples: Sequence[Example]) -> Iterator[tuple[Mask, Mask]]:
    """(to fit, to hold out): stretches of time, each with all the mail before it.

    Each class has its own clock, since a Junk folder seldom goes back as far as an inbox.
    """
    dates, spam = np.array([example.date or 0.0 for example in examples]), labels(examples)
    age_rank = np.zeros(len(examples))
    for members in (spam, ~spam):
        age_rank[members] = dates[members].argsort(kind="stable").argsort() / members.sum()
    for end, start in pairwise(_TIME_EDGES):
        yield age_rank < start, (age_rank >= start) & (age_rank < end)


def other_mail(examples: Sequence[Example]) -> Iterator[tuple[Mask, Mask]]:
    """(to fit, to hold out): folds that keep near-duplicates together."""
    family, spam = _families(examples), labels(examples)
    fold_of = np.zeros(family.max() + 1, int)
    for members in (spam, ~spam):
        own = np.unique(family[members])
        fold_of[own] = np.arange(len(own)) % _FOLDS
    for fold in range(_FOLDS):
        yield fold_of[family] != fold, fold_of[family] == fold


def _families(examples: Sequence[Example]) -> NDArray[np.int32]:
    """Number the groups of near-duplicates, by MinHash.

    Ids are hashes, so the first few from any slot on are a random sample of a message's words and
    phrases. Two messages are kin if one such sample is the same in both.
    """
    band_starts = (np.arange(_BANDS) * (GROUP_STARTS[1] // _BANDS)).astype(np.uint32)
    first_with: dict[bytes, int] = {}
    kin = []
    for place, example in enumerate(examples):
        ids = example.ids
        kin += [
            first_with.setdefault(ids[at : at + _BAND_IDS].tobytes(), place)
            if at < len(ids)
            else place
            for at in ids.searchsorted(band_starts).tolist()
        ]
    places = np.repeat(np.arange(len(examples)), _BANDS)
    graph = sparse.coo_array((np.ones(len(kin)), (places, kin)), (len(examples), len(examples)))
    families: NDArray[np.int32] = connected_components(graph, directed=False)[1]
    return families
