"""What the accuracy checks share: corpora, scoring, bootstrap intervals and Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from benchmarks.starter.sources import SITE
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.parallel import ordered_map
from spamfilterd.cli.terminal import note
from spamfilterd.engine.content import assess_content
from spamfilterd.evaluation.metrics import Scores
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled, Sources
from spamfilterd.model.linear import Model

RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Check(NamedTuple):
    name: str
    target: str
    measured: str
    met: bool | None  # None: reported, with no target
    rival: str = ""


class Section(NamedTuple):
    checks: list[Check]
    details: str = ""


def _stop(problem: object) -> NoReturn:
    raise SpamfilterError(str(problem))


def read_corpus(folder: Path) -> list[Labelled]:
    """From ham/ and spam/, or from files named HAM.* and SPAM.*. Every file must be readable."""
    split = (folder / "ham").is_dir()
    paths = (
        ([str(folder / "ham")], [str(folder / "spam")], []) if split else ([], [], [str(folder)])
    )
    return list(Sources(*paths, _stop, note, _stop).read())


def score_all(model: Model, messages: Iterable[bytes]) -> Scores:
    """As `scan` scores them with no settings."""

    def score(raw: bytes) -> float:
        message = read_message(raw)
        signs = SITE.signs(message, SITE.stored_facts(message))
        return assess_content(model, None, message, signs).score

    return np.array(list(ordered_map(score, messages, len)))


def score_classes(model: Model, mail: Sequence[Labelled]) -> tuple[Scores, Scores]:
    scores = score_all(model, (item.raw for item in mail))
    spam = np.array([item.spam for item in mail])
    return scores[~spam], scores[spam]


def bootstrap(statistic: Callable[..., float], *groups: NDArray[Any]) -> Estimate:
    """The statistic and its 95% percentile interval; each group's rows are resampled apart."""
    random = np.random.default_rng(0)
    resampled = [
        statistic(*(group[random.integers(len(group), size=len(group))] for group in groups))
        for _ in range(RESAMPLES)
    ]
    low, high = np.percentile(resampled, [2.5, 97.5], method="nearest")
    return Estimate(float(statistic(*groups)), float(low), float(high))


def markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))
