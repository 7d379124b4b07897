"""Training on few labels: how well the threshold is placed, and what the starter adds."""

from collections.abc import Sequence

import numpy as np

from benchmarks.accuracy.common import Check
from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST, Scores, confusion
from spamfilterd.model.linear import SPAM_POINTS, Model
from spamfilterd.training.examples import Example
from spamfilterd.training.fit import Options, train
from spamfilterd.training.linear import labels, margins

SIZES = (150, 500)
DRAWS = 3
MAX_FALSE_POSITIVES = 0.003
HEADS = ["Corpus", "Labels a class", "Cost at 5.0", "At the best threshold", "Without the starter"]


class SmallSets:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self._checks: list[Check] = []
        self._flagged = self._ham = 0

    def measure(
        self, corpus: str, training: Sequence[Example], test: Sequence[Example], starter: Model
    ) -> None:
        is_spam = labels(test)
        for size in SIZES:
            costs = []
            for seed in range(DRAWS):
                chosen = _draw(training, size, seed)
                scores, alone = (
                    margins(train(chosen, Options(), s), test) for s in (starter, None)
                )
                ham, spam = scores[~is_spam], scores[is_spam]
                counts = confusion(ham, spam, SPAM_POINTS)
                cost_alone = confusion(alone[~is_spam], alone[is_spam], SPAM_POINTS).cost
                costs.append((counts.cost, best_cost(ham, spam), cost_alone))
                self._flagged += counts.false_positives
                self._ham += len(ham)
            cost, best, _ = np.mean(costs, axis=0)
            each = (", ".join(map(str, column)) for column in zip(*costs, strict=True))
            self.rows.append([f"`{corpus}`", str(size), *each])
            name, allowed = f"`{corpus}`, {size} labels a class: mean cost", 1.5 * best + 10
            self._checks.append(
                Check(name, f"at most {allowed:.0f}", f"{cost:.0f}", cost <= allowed)
            )

    def checks(self) -> list[Check]:
        rate, target = self._flagged / self._ham, f"at most {MAX_FALSE_POSITIVES:.1%}"
        name = "Few labels: false positives over all"
        return [*self._checks, Check(name, target, f"{rate:.2%}", rate <= MAX_FALSE_POSITIVES)]


def best_cost(ham: Scores, spam: Scores) -> int:
    """With the threshold just above the nth highest ham, n ham are flagged."""
    missed = np.sort(spam).searchsorted(np.sort(ham)[::-1], "right")
    return int((FALSE_POSITIVE_COST * np.arange(len(ham)) + missed).min())


def _draw(examples: Sequence[Example], size: int, seed: int) -> list[Example]:
    chance, is_spam = np.random.default_rng(seed), labels(examples)
    places = (chance.permutation(np.flatnonzero(side))[:size] for side in (is_spam, ~is_spam))
    return [examples[place] for side in places for place in side]
