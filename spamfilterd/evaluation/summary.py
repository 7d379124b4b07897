"""Figures in words, shared by the terminal and the HTML report."""

import time
from collections.abc import Iterator

from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST, Confusion, missed_at
from spamfilterd.evaluation.scoring import FALSE_POSITIVE_RATES, Evaluation, Flip
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, Model, ModelInfo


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


def describe_classic(info: ModelInfo) -> Iterator[str]:
    details, tokens = info.details, info.details["tokens"]
    yield f"{tokens['ham']:,} ham and {tokens['spam']:,} spam tokens, {details['types']:,} types"
    if search := details.get("search"):
        yield f"Chosen by validation: {search['parameter']} = {search['chosen']:g}"
    held = details.get("classic_held_out")
    if not held:
        yield "Too little mail to hold any out"
        return
    counts = Confusion(*(held[name] for name in Confusion._fields))
    yield f"Held out ({held['method']}):"
    yield f"  accuracy {percent(counts.accuracy)}, ranking error {held['ranking_error']:.3f}"
    yield f"  false positives: {counts.false_positives:,} of {sum(counts[:2]):,} ham"
    yield f"  missed: {counts.missed:,} of {sum(counts[2:]):,} spam"


def describe_held_out(info: ModelInfo) -> list[str]:
    held = info.details.get("held_out")
    if not held:
        return [
            "Too little mail for any to be held out, so the threshold is the usual one and the "
            "error rates are unknown."
        ]
    ham, spam, budget = held["ham"], held["spam"], held["budget"]
    how = "later than what was fitted" if held["by_time"] else "by folds, as the mail has no dates"
    lines = [
        f"Held out {ham:,} ham and {spam:,} spam, {how}:",
        f"  at {SPAM_POINTS}: {held['false_positives']:,} ham flagged "
        f"({held['false_positives'] / ham:.2%}), "
        f"{held['missed']:,} spam missed ({held['missed'] / spam:.1%})",
        f"  at {REJECT_POINTS}: {held['ham_rejected']:,} ham and {held['spam_rejected']:,} spam "
        "would be rejected",
        f"  ranking error {held['ranking_error']:.3f}",
    ]
    bound = f"this mail supports at most {held['false_positive_bound']:.2%} (95% confidence)."
    if ham < held["ham_to_show_budget"]:
        lines.append(
            f"The false-positive rate of {100 * budget:g}% is an estimate: showing it takes about "
            f"{held['ham_to_show_budget']:,} held-out ham, and {bound}"
        )
    else:
        lines.append(f"The false-positive budget is {100 * budget:g}%; {bound}")
    if held["suspect_labels"]:
        lines.append(
            f"About {held['suspect_labels']} of that ham looks like spam in the wrong folder, and "
            "did not count towards the threshold. `spamfilter evaluate` lists the worst."
        )
    return lines
