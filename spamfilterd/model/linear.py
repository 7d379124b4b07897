"""The one scorer. Every algorithm ends as a table of weights, a bias and a way to find ids.

A message's points are the bias, plus the points of its sender's signs, plus for each group of
features the sum of their weights. In a normalised model that sum is divided by the group's length,
the root of its summed masses. A passage that is worse than the text as a whole adds to that.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamfilterd.checks.sender.catalogue import SIGNS
from spamfilterd.features.hashed import Extract, Ids
from spamfilterd.features.passages import split_keys
from spamfilterd.mail.message import Message
from spamfilterd.model.evidence import Evidence

SPAM_POINTS = 5.0
REJECT_POINTS = 15.0
WEIGHT, MASS = range(2)  # the table's columns
_TEXT_GROUPS = 2  # the first two groups of hashed features are the text's words and its style


class Features(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kinds(self) -> Sequence[str]: ...
    @property
    def group_starts(self) -> Ids: ...
    def extract(self, message: Message) -> Extract: ...
    def names(self, message: Message) -> dict[int, str]: ...


class ModelInfo(msgspec.Struct):
    algorithm: str
    created: float
    ham: int
    spam: int
    body_only: bool = False
    details: dict[str, Any] = {}


class Scaling(msgspec.Struct, omit_defaults=True):
    """How the table's numbers become points."""

    bias: float
    weight_unit: float = 1.0
    mass_unit: float = 1.0
    # Per group, a mass that every message has, so that a lone feature cannot pull its group's
    # whole weight. Without them the model is not normalised.
    base_masses: list[float] = []
    # How far the text's points are raised towards those of its worst passage.
    passage_share: float = 0.0
    # Whether too little of the site's own ham has been tried to trust the model with a reject.
    is_unproven: bool = False


class Score(NamedTuple):
    points: float
    evidence: list[Evidence]  # adds up to the points
    ids: Ids
    unseen: float  # the share of the message's features that are new to the model


class _Group(msgspec.Struct):
    weight: float  # summed over the message's features in the group
    points_per_weight: float

    @property
    def points(self) -> float:
        return self.weight * self.points_per_weight


class Model:
    """`table` has a row for each feature id. A feature that was never seen has no mass."""

    def __init__(
        self,
        info: ModelInfo,
        features: Features,
        table: NDArray[Any],
        scaling: Scaling,
        sign_points: Mapping[str, float] | None = None,
    ) -> None:
        self.info, self.features, self.table, self.scaling = info, features, table, scaling
        self.slots = len(table)
        self.sign_points = dict(sign_points or {})
        self._sign_evidence = {
            name: Evidence("sender", SIGNS[name].meaning, points, name)
            for name, points in self.sign_points.items()
            if points and name in SIGNS
        }
        self._tests = [
            "WRITING_STYLE" if kind == "style" else kind.upper() for kind in features.kinds
        ]

    @cached_property
    def id(self) -> str:
        """The same for models that score alike."""
        digest = hashlib.sha256(self.table.data)
        digest.update(msgspec.json.encode([self.features.name, self.scaling, self.sign_points]))
        return digest.hexdigest()[:12]

    def score(self, message: Message, signs: Sequence[str] = (), detailed: bool = False) -> Score:
        """With `detailed`, each feature is a piece of evidence. Otherwise each group is."""
        ids, passages = self.features.extract(message)
        rows = self._rows(ids)
        groups = self._groups(ids, rows)
        if detailed:
            evidence = self._by_feature(message, ids, rows)
        else:
            named = zip(self.features.kinds, groups, self._tests, strict=True)
            evidence = [Evidence(kind, "", group.points, test) for kind, group, test in named]
        if extra := self._passage_points(passages, groups):
            name = "one passage reads more like spam than the text as a whole"
            evidence.append(Evidence("passage", name, extra, "SPAM_PASSAGE"))
        evidence += [self._sign_evidence[name] for name in signs if name in self._sign_evidence]
        evidence.append(Evidence("bias", "every message", self.scaling.bias))
        unseen = 1 - np.count_nonzero(rows[:, MASS]) / len(ids) if len(ids) else 0.0
        return Score(sum([piece.points for piece in evidence]), evidence, ids, float(unseen))

    def score_ids(self, ids: Ids, passages: Ids, signs: Sequence[str]) -> float:
        """The points of a message whose features have been worked out before."""
        groups = self._groups(ids, self._rows(ids))
        return (
            self.scaling.bias
            + sum([group.points for group in groups])
            + self._passage_points(passages, groups)
            + sum([self.sign_points.get(name, 0.0) for name in signs])
        )

    def values(self, ids: Ids) -> NDArray[np.float64]:
        """The message's feature vector, at its ids."""
        rows, scaling = self._rows(ids), self.scaling
        factors = self._points_per_weight(ids, rows) / scaling.weight_unit
        factors *= np.sqrt(rows[:, MASS] * scaling.mass_unit)
        return factors

    def _rows(self, ids: Ids) -> NDArray[np.float64]:
        return self.table.take(ids, axis=0).astype(np.float64)

    def _groups(self, ids: Ids, rows: NDArray[np.float64]) -> list[_Group]:
        scaling, edges = self.scaling, ids.searchsorted(self.features.group_starts).tolist()
        filled = [group for group in range(len(edges) - 1) if edges[group] < edges[group + 1]]
        groups = [_Group(0.0, 0.0)] * (len(edges) - 1)
        # As complex numbers, both columns are summed in one pass, which is three times as fast.
        pairs = rows.view(np.complex128).ravel()
        sums = np.add.reduceat(pairs, [edges[group] for group in filled]).tolist() if filled else []
        for group, total in zip(filled, sums, strict=True):
            factor = scaling.weight_unit
            if scaling.base_masses:
                factor /= sqrt(total.imag * scaling.mass_unit + scaling.base_masses[group])
            groups[group] = _Group(total.real, factor)
        return groups

    def _passage_points(self, keys: Ids, groups: list[_Group]) -> float:
        """What the worst passage adds. Its words stand in for both of the text's groups."""
        if not len(keys) or not self.scaling.passage_share:
            return 0.0
        ids, blocks = split_keys(keys)
        rows, scaling = self._rows(ids), self.scaling
        weights, masses = (np.bincount(blocks, rows[:, column], 2) for column in (WEIGHT, MASS))
        lengths = np.sqrt((masses[1:] + masses[:-1]) * scaling.mass_unit + scaling.base_masses[0])
        worst = float(((weights[1:] + weights[:-1]) / lengths).max()) * scaling.weight_unit
        whole = sum([group.points for group in groups[:_TEXT_GROUPS]])
        return scaling.passage_share * max(_TEXT_GROUPS * worst - whole, 0.0)

    def _by_feature(self, message: Message, ids: Ids, rows: NDArray[np.float64]) -> list[Evidence]:
        names = self.features.names(message)
        groups = (self.features.group_starts.searchsorted(ids, "right") - 1).tolist()
        points = (rows[:, WEIGHT] * self._points_per_weight(ids, rows)).tolist()
        shares: defaultdict[tuple[int, str], float] = defaultdict(float)
        for slot, group, share in zip(ids.tolist(), groups, points, strict=True):
            shares[group, names[slot]] += share
        return [
            Evidence(self.features.kinds[group], name, share, self._tests[group])
            for (group, name), share in shares.items()
            if share
        ]

    def _points_per_weight(self, ids: Ids, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each id."""
        factors = np.array([group.points_per_weight for group in self._groups(ids, rows)])
        return factors.repeat(np.diff(ids.searchsorted(self.features.group_starts)))
