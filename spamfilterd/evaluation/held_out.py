"""What was measured while a model was trained, from the details that its file keeps."""

from collections.abc import Iterator
from typing import Any

from spamfilterd.evaluation.metrics import Confusion
from spamfilterd.model.linear import REJECT_POINTS, SPAM_POINTS, ModelInfo

MIN_PER_CLASS = 10  # with fewer messages, none is held out


def describe_training(info: ModelInfo) -> list[str]:
    """What was measured while the model was trained."""
    return list(_describe_classic(info)) if "tokens" in info.details else _describe_held_out(info)


def held_out_errors(info: ModelInfo) -> dict[str, Any] | None:
    """The errors measured in training, with at least ham, spam, false_positives and missed."""
    if held := info.details.get("classic_held_out"):
        ham, spam = held["ham_right"] + held["false_positives"], held["spam_right"] + held["missed"]
        return {**held, "ham": ham, "spam": spam}
    return info.details.get("held_out")


def _describe_classic(info: ModelInfo) -> Iterator[str]:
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
    yield f"  accuracy {counts.accuracy:.2%}, ranking error {held['ranking_error']:.3f}"
    yield f"  false positives: {counts.false_positives:,} of {sum(counts[:2]):,} ham"
    yield f"  missed: {counts.missed:,} of {sum(counts[2:]):,} spam"


def _describe_held_out(info: ModelInfo) -> list[str]:
    held = info.details.get("held_out")
    if not held:
        return [
            "Too little mail for any to be held out, so the error rates are unknown. That takes "
            f"{MIN_PER_CLASS} ham and {MIN_PER_CLASS} spam that are not all alike."
        ]
    ham, spam, budget = held["ham"], held["spam"], held["budget"]
    how = "later than what was fitted" if held["by_time"] else "in four folds"
    lines = [
        f"Held out {ham:,} ham and {spam:,} spam, {how}:",
        f"  at {SPAM_POINTS}: {held['false_positives']:,} ham flagged "
        f"({held['false_positives'] / ham:.2%}), "
        f"{held['missed']:,} spam missed ({held['missed'] / spam:.1%})",
        f"  at {REJECT_POINTS}: {held['ham_rejected']:,} ham and {held['spam_rejected']:,} spam "
        "would be rejected"
        if ham >= held.get("ham_to_reject", 0)
        else f"  no score reaches {REJECT_POINTS} until {held['ham_to_reject']:,} ham are held out",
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
