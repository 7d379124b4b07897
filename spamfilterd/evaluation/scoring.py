"""Score labelled mail and sum up how a model does on it.

Mail is streamed. Each message's source and score are kept, and the text of only the worst few
mistakes, for their evidence.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spamfilterd.base.parallel import ordered_map
from spamfilterd.engine.engine import Engine
from spamfilterd.evaluation.metrics import Confusion, Scores, confusion, missed_at, ranking_error
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled
from spamfilterd.model.evidence import Evidence, strongest

FALSE_POSITIVE_RATES = (0.001, 0.01)
EVIDENCE_PER_MISTAKE = 12


class Mistake(NamedTuple):
    source: str
    score: float
    subject: str
    evidence: list[Evidence]  # the strongest, and then the sum of the rest


class Flip(NamedTuple):
    source: str
    label: str
    score: float
    other_score: float
    outcome: str  # "fixed" or "broken", by the other model


@dataclass
class Evaluation:
    threshold: float
    ham: Scores
    spam: Scores
    false_positives: list[Mistake]  # worst first
    missed: list[Mistake]
    flips: list[Flip]  # against another model

    @property
    def confusion(self) -> Confusion:
        return confusion(self.ham, self.spam, self.threshold)

    def figures(self) -> dict[str, Any]:
        """A precision is None if no message got that verdict."""
        counts = self.confusion
        return {
            "threshold": self.threshold,
            "ham": _class_figures(counts.ham_right, counts.false_positives, counts.missed),
            "spam": _class_figures(counts.spam_right, counts.missed, counts.false_positives),
            "confusion": counts._asdict(),
            "accuracy": counts.accuracy,
            "cost": counts.cost,
            "ranking_error": ranking_error(self.ham, self.spam),
            "missed_at_false_positives": {
                f"{rate:g}": missed_at(self.ham, self.spam, rate) for rate in FALSE_POSITIVE_RATES
            },
        }


def _class_figures(right: int, lost: int, intruders: int) -> dict[str, Any]:
    return {
        "messages": right + lost,
        "right": right,
        "precision": right / (right + intruders) if right + intruders else None,
        "recall": right / (right + lost),
    }


def evaluate_model(
    engine: Engine, mail: Iterable[Labelled], worst: int, other: Engine | None
) -> Evaluation:
    """`mail` must hold both classes. Up to `worst` mistakes of each kind are explained."""
    threshold = engine.settings.tag_score

    def judge(item: Labelled) -> tuple[Labelled, float, float]:
        message = read_message(item.raw)
        points = engine.assess_stored(message).score
        kept = item._replace(raw=b"") if (points >= threshold) == item.spam else item
        return kept, points, other.assess_stored(message).score if other else points

    scores: tuple[list[float], list[float]] = [], []
    mistakes: tuple[list[tuple[float, float, Labelled]], ...] = [], []
    flips = []
    for item, points, other_points in ordered_map(judge, mail, lambda item: len(item.raw)):
        scores[item.spam].append(points)
        wrong = (points >= threshold) != item.spam
        if wrong:
            heapq.heappush(mistakes[item.spam], (abs(points - threshold), points, item))
            if len(mistakes[item.spam]) > worst:
                heapq.heappop(mistakes[item.spam])
        if (other_points >= threshold) != (points >= threshold):
            label = "spam" if item.spam else "ham"
            flips.append(
                Flip(item.source, label, points, other_points, "fixed" if wrong else "broken")
            )
    false_positives, missed = (
        [_explained(engine, item, points) for _, points, item in sorted(heap, reverse=True)]
        for heap in mistakes
    )
    ham, spam = map(np.array, scores)
    return Evaluation(threshold, ham, spam, false_positives, missed, flips)


def _explained(engine: Engine, item: Labelled, points: float) -> Mistake:
    message = read_message(item.raw)
    evidence = strongest(
        engine.assess_stored(message, detailed=True).evidence, EVIDENCE_PER_MISTAKE
    )
    return Mistake(item.source, points, message.subject[:200], evidence)
