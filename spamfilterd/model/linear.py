"""The one scorer. Every algorithm ends as a table of weights, a bias and a way to find ids.

A message's points are the bias plus, for each group of features, the sum of their weights. In a
normalised model that sum is divided by the group's length, the root of its summed masses.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamfilterd.features.hashed import Ids
from spamfilterd.features.vocabulary import VocabularyFeatures
from spamfilterd.mail.message import Message
from spamfilterd.model.evidence import Evidence

SPAM_POINTS = 5.0
REJECT_POINTS = 15.0


class Features(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kinds(self) -> Sequence[str]: ...
    @property
    def group_starts(self) -> Ids: ...
    def ids(self, message: Message) -> Ids: ...
    def names(self, message: Message) -> dict[int, str]: ...


class ModelInfo(msgspec.Struct):
    algorithm: str
    created: float
    ham: int
    spam: int
    body_only: bool = False
    details: dict[str, Any] = {}


class Scaling(msgspec.Struct):
    """How the table's numbers become points."""

    bias: float
    weight_unit: float = 1.0
    mass_unit: float = 1.0
    # Per group, a mass that every message has, so that a lone feature cannot pull its group's
    # whole weight. Without them the model is not normalised.
    base_masses: list[float] = []


class Score(NamedTuple):
    points: float
    evidence: list[Evidence]  # adds up to the points
    ids: Ids
    unseen: float  # the share of the message's features that are new to the model


class Model:
    """`table` has a row of (weight, mass) per feature id. A feature never seen has no mass."""

    def __init__(
        self, info: ModelInfo, features: Features, table: NDArray[Any], scaling: Scaling
    ) -> None:
        self.info, self.features, self.table, self.scaling = info, features, table, scaling
        self.slots = len(table)
        self.is_classic = isinstance(features, VocabularyFeatures)

    @cached_property
    def id(self) -> str:
        """The same for models that score alike."""
        digest = hashlib.sha256(self.table.data)
        digest.update(msgspec.json.encode([self.features.name, self.scaling]))
        return digest.hexdigest()[:12]

    def score(self, message: Message, signs: Sequence[str] = (), detailed: bool = False) -> Score:
        """With `detailed`, each feature is a piece of evidence. Otherwise each group is."""
        ids = self.features.ids(message)
        rows = self.table.take(ids, axis=0)
        if detailed:
            evidence = self._by_feature(message, ids, rows)
        else:
            evidence = [
                Evidence(kind, "", weight * factor, kind.upper())
                for kind, (weight, factor) in zip(
                    self.features.kinds, self._groups(ids, rows), strict=True
                )
            ]
        evidence.append(Evidence("bias", "every message", self.scaling.bias))
        unseen = 1 - np.count_nonzero(rows[:, 1]) / len(ids) if len(ids) else 0.0
        return Score(sum([piece.points for piece in evidence]), evidence, ids, float(unseen))

    def score_ids(self, ids: Ids) -> float:
        groups = self._groups(ids, self.table.take(ids, axis=0))
        return self.scaling.bias + sum(weight * factor for weight, factor in groups)

    def values(self, ids: Ids) -> NDArray[np.float64]:
        """The message's feature vector, at its ids."""
        rows, scaling = self.table.take(ids, axis=0), self.scaling
        factors = self._spread(ids, rows) / scaling.weight_unit
        factors *= np.sqrt(rows[:, 1] * scaling.mass_unit)
        return factors

    def _by_feature(self, message: Message, ids: Ids, rows: NDArray[Any]) -> list[Evidence]:
        names = self.features.names(message)
        groups = self.features.group_starts.searchsorted(ids, "right") - 1
        shares: defaultdict[tuple[str, str], float] = defaultdict(float)
        for slot, group, share in zip(
            ids.tolist(), groups, (rows[:, 0] * self._spread(ids, rows)).tolist(), strict=True
        ):
            shares[self.features.kinds[group], names[slot]] += share
        return [
            Evidence(kind, name, share, kind.upper())
            for (kind, name), share in shares.items()
            if share
        ]

    def _groups(self, ids: Ids, rows: NDArray[Any]) -> list[tuple[float, float]]:
        """Per group: its summed weights, and what turns a weight into points."""
        scaling, edges = self.scaling, ids.searchsorted(self.features.group_starts).tolist()
        filled = [group for group in range(len(edges) - 1) if edges[group] < edges[group + 1]]
        groups = [(0.0, 0.0)] * (len(edges) - 1)
        # As complex numbers, both columns are summed in one pass.
        pairs = rows.astype(np.float64).view(np.complex128).ravel()
        sums = np.add.reduceat(pairs, [edges[group] for group in filled]).tolist() if filled else []
        for group, total in zip(filled, sums, strict=True):
            factor = scaling.weight_unit
            if scaling.base_masses:
                factor /= sqrt(total.imag * scaling.mass_unit + scaling.base_masses[group])
            groups[group] = (total.real, factor)
        return groups

    def _spread(self, ids: Ids, rows: NDArray[Any]) -> NDArray[np.float64]:
        """Per id, what turns its weight into points."""
        factors = np.array([factor for _, factor in self._groups(ids, rows)])
        edges = ids.searchsorted(self.features.group_starts)
        return factors.repeat(edges[1:] - edges[:-1])


def vocabulary_model(
    tokenizer: str,
    vocabulary: list[str],
    weights: ArrayLike,
    bias: float,
    unseen_weight: float,
    points_per_unit: float,
    info: ModelInfo,
) -> Model:
    """A classic model, whose own decision boundary is at SPAM_POINTS."""
    table = np.ones((len(vocabulary) + 1, 2))
    table[:-1, 0], table[-1] = weights, (unseen_weight, 0)
    scaling = Scaling(float(SPAM_POINTS + bias * points_per_unit), float(points_per_unit))
    return Model(info, VocabularyFeatures(tokenizer, vocabulary), table, scaling)
