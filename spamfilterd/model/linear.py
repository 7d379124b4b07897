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
from spamfilterd.mail.limits import STRUCTURAL_LIMITS
from spamfilterd.mail.message import Message

SPAM_POINTS = 5.0
REJECT_POINTS = 15.0
GTUBE_POINTS = 1000.0
STRUCTURAL_LIMIT_POINTS = 3.0
WORD_SALAD_POINTS = 2.0  # more than its words can take away by sharing slots with others
_NOTABLE_POINTS = 1.0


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
    tests: tuple[str, ...]
    ids: Ids
    unseen: float


class Evidence(NamedTuple):
    kind: str
    name: str
    points: float


class Model:
    """`table` has a row of (weight, mass) per feature id. A feature never seen has no mass."""

    def __init__(
        self, info: ModelInfo, features: Features, table: NDArray[Any], scaling: Scaling
    ) -> None:
        self.info, self.features, self.table, self.scaling = info, features, table, scaling
        self.slots = len(table)
        self._reads_prose = not isinstance(features, VocabularyFeatures)
        self._tests = [kind.upper() for kind in features.kinds]

    @cached_property
    def id(self) -> str:
        """The same for models that score alike."""
        digest = hashlib.sha256(self.table.data)
        digest.update(msgspec.json.encode([self.features.name, self.scaling]))
        return digest.hexdigest()[:12]

    def score(self, message: Message) -> Score:
        ids = self.features.ids(message)
        rows = self.table.take(ids, axis=0)
        shares = [weight * factor for weight, factor in self._groups(ids, rows)]
        points = self.scaling.bias + sum(shares)
        tests: list[str] = []
        for rule in _rules(message, points, self._reads_prose):
            points += rule.points
            tests.append(rule.name)
        if message.gtube:
            points = GTUBE_POINTS
        if max(shares) >= _NOTABLE_POINTS:
            ranked = sorted(zip(shares, self._tests, strict=True), reverse=True)
            tests += [test for share, test in ranked[:3] if share >= _NOTABLE_POINTS]
        tests += [trick.upper().replace("-", "_") for trick in message.tricks]
        unseen = 1 - np.count_nonzero(rows[:, 1]) / len(ids) if len(ids) else 0.0
        return Score(points, tuple(dict.fromkeys(tests)), ids, float(unseen))

    def score_ids(self, ids: Ids) -> float:
        groups = self._groups(ids, self.table.take(ids, axis=0))
        return self.scaling.bias + sum(weight * factor for weight, factor in groups)

    def values(self, ids: Ids) -> NDArray[np.float64]:
        """The message's feature vector, at its ids."""
        rows, scaling = self.table.take(ids, axis=0), self.scaling
        factors = self._spread(ids, rows) / scaling.weight_unit
        factors *= np.sqrt(rows[:, 1] * scaling.mass_unit)
        return factors

    def explain(self, message: Message) -> list[Evidence]:
        """Shares that add up to the score, the largest first."""
        ids, names = self.features.ids(message), self.features.names(message)
        rows = self.table.take(ids, axis=0)
        groups = self.features.group_starts.searchsorted(ids, "right") - 1
        shares: defaultdict[tuple[str, str], float] = defaultdict(float)
        for slot, group, share in zip(
            ids.tolist(), groups, (rows[:, 0] * self._spread(ids, rows)).tolist(), strict=True
        ):
            shares[self.features.kinds[group], names[slot]] += share
        evidence = [Evidence(*named, share) for named, share in shares.items() if share]
        evidence.append(Evidence("bias", "every message", self.scaling.bias))
        evidence += _rules(message, sum(item.points for item in evidence), self._reads_prose)
        return sorted(evidence, key=lambda item: -abs(item.points))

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


def _rules(message: Message, points: float, reads_prose: bool) -> list[Evidence]:
    """What is not learnt."""
    if message.gtube:
        return [Evidence("rule", "GTUBE", GTUBE_POINTS - points)]
    rules = []
    if not STRUCTURAL_LIMITS.isdisjoint(message.limits):
        rules.append(Evidence("rule", "EXCESSIVE_STRUCTURE", STRUCTURAL_LIMIT_POINTS))
    if message.salad and reads_prose:
        rules.append(Evidence("rule", "WORD_SALAD", WORD_SALAD_POINTS))
    return rules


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
