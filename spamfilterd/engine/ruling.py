"""What the admin's rules that matched do to an Assessment. Never raises; linear in the hits.

All recipients get the same copy. So a rule that is only for some of them can tag it, but can
neither stop it nor let it in.
"""

from collections.abc import Sequence

import msgspec

from spamfilterd.checks.rules.matching import Hit
from spamfilterd.engine.assessment import Assessment, Order
from spamfilterd.model.evidence import Evidence

DECISIVE_POINTS = 100.0  # for clients that go by the score alone, as with the lists
_MARGIN = 0.01  # past the threshold, so that rounding cannot leave the score under it


def with_points(assessment: Assessment, hits: Sequence[Hit]) -> Assessment:
    pieces = [
        Evidence("rule", rule.name, rule.points, rule.name, tag_only=not is_for_all)
        for rule, is_for_all in hits
        if not rule.action and (is_for_all or not rule.is_favour)
    ]
    names = tuple(piece.name for piece in pieces)
    return msgspec.structs.replace(assessment, evidence=assessment.evidence + pieces, rules=names)


def with_action(assessment: Assessment, hits: Sequence[Hit], threshold: float) -> Assessment:
    """The points of the rule that decides move the score to agree with its action."""
    # Those for whom a favour was meant must not lose the message because it has other recipients.
    if any(rule.is_favour and not is_for_all for rule, is_for_all in hits):
        assessment = msgspec.structs.replace(assessment, is_wanted=True)
    if not (order := _order(hits)):
        return assessment
    points = _points(order, assessment.score, threshold)
    piece = Evidence("rule", order.rule, points, order.rule, tag_only=points > 0)
    evidence, rules = [*assessment.evidence, piece], (order.rule, *assessment.rules)
    return msgspec.structs.replace(assessment, evidence=evidence, rules=rules, order=order)


def _order(hits: Sequence[Hit]) -> Order | None:
    """For each recipient, the first rule with an action decides. If they differ, it is a tag."""
    deciding, has_everybody = [], False
    for rule, is_for_all in hits:
        if rule.action and not has_everybody:
            deciding.append(rule)
            has_everybody = is_for_all
    against = [rule for rule in deciding if not rule.is_favour]
    if not against:
        return Order(deciding[0].name, "accept") if has_everybody else None
    if not has_everybody or len({rule.action for rule in deciding}) > 1:
        return Order(against[0].name, "tag", is_softened=True)
    return Order(against[0].name, against[0].action)


def _points(order: Order, score: float, threshold: float) -> float:
    if order.action == "accept":
        return min(min(-DECISIVE_POINTS, threshold - _MARGIN) - score, 0.0)
    target = threshold + _MARGIN
    if order.action == "reject":
        target = max(target, DECISIVE_POINTS)
    return max(target - score, 0.0)
