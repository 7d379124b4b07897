"""Figures in words, shared by the terminal and the HTML report."""

import time
from collections.abc import Iterator

from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST, missed_at
from spamfilterd.evaluation.scoring import FALSE_POSITIVE_RATES, Evaluation, Flip
from spamfilterd.model.linear import Model


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def describe_model(model: Model) -> str:
    info = model.info
    day = time.strftime("%Y-%m-%d", time.gmtime(info.created))
    method = info.algorithm + (", body only" if info.body_only else "")
    return f"Model {model.id} ({method}), trained {day} on {info.ham:,} ham and {info.spam:,} spam"


def headline_figures(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    figures, ham, spam = evaluation.figures(), evaluation.ham, evaluation.spam
    yield "Accuracy", percent(figures["accuracy"])
    yield "Ranking error, 100 x (1 - AUC)", f"{figures['ranking_error']:.3f}"
    for rate in FALSE_POSITIVE_RATES:
        missed = missed_at(ham, spam, rate)
        caveat = "; too little ham" if rate * len(ham) < 1 else ""
        value = f"{missed:,} ({percent(missed / len(spam))}{caveat})"
        yield f"Spam missed at {100 * rate:g}% false positives", value
    yield f"Cost, {FALSE_POSITIVE_COST} x false positives + missed", f"{figures['cost']:,}"


def describe_flips(flips: list[Flip], other: Model) -> str:
    fixed = sum(flip.outcome == "fixed" for flip in flips)
    flagged = sum(flip.outcome == "broken" and flip.label == "ham" for flip in flips)
    return (
        f"Verdicts that model {other.id} ({other.info.algorithm}) would flip: {len(flips):,} "
        f"(fixed {fixed:,}, new false positives {flagged:,}, "
        f"newly missed {len(flips) - fixed - flagged:,})."
    )
