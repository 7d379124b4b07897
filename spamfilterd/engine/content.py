"""The evidence in a message itself: what was learnt, and the few things that have fixed points.

The engine adds what the admin's settings say. Learning, which must not go by those, stops here.
"""

from spamfilterd.checks.site import Signs
from spamfilterd.engine.assessment import NOTABLE_POINTS, Assessment
from spamfilterd.mail.limits import STRUCTURAL_LIMITS
from spamfilterd.mail.message import Message
from spamfilterd.model.correction import Correction
from spamfilterd.model.evidence import Evidence
from spamfilterd.model.linear import REJECT_POINTS, Model

GTUBE_POINTS = 1000.0
STRUCTURAL_LIMIT_POINTS = 3.0
# An unproven model's scores are pressed together from here, so that they keep their order.
CAUTION_FROM_POINTS = 10.0
UNPROVEN_CEILING = REJECT_POINTS - 0.1


def assess_content(
    base: Model,
    correction: Correction | None,
    message: Message,
    signs: Signs,
    detailed: bool = False,
) -> Assessment:
    """With `detailed`, each word is a piece of evidence. Otherwise each group of features is."""
    if message.gtube:
        gtube = Evidence("rule", "GTUBE", GTUBE_POINTS, "GTUBE")
        return Assessment([gtube], base.id, "gtube")

    score = base.score(message, signs, detailed)
    evidence = score.evidence
    if not STRUCTURAL_LIMITS.isdisjoint(message.limits):
        evidence.append(_rule("EXCESSIVE_STRUCTURE", STRUCTURAL_LIMIT_POINTS))
    points = sum([piece.points for piece in evidence])
    if excess := points - _allowed(base, points):
        name = "too little of your own mail has been tried to trust the model with a reject"
        evidence.append(Evidence("caution", name, -excess))
    if correction is not None:
        corrected = correction.apply(base, score.ids, points)
        if shift := _allowed(base, corrected) - _allowed(base, points):
            evidence.append(_corrected_by(shift))
    has_all_ids = base.features.name == "hashed" and not base.info.body_only
    ids = score.ids.tobytes() if has_all_ids else b""
    tricks = tuple(message.tricks)
    return Assessment(evidence, base.id, tricks=tricks, unseen=score.unseen, hashed_ids=ids)


def _allowed(base: Model, points: float) -> float:
    if not base.scaling.is_unproven or points <= CAUTION_FROM_POINTS:
        return points
    above, room = points - CAUTION_FROM_POINTS, UNPROVEN_CEILING - CAUTION_FROM_POINTS
    return CAUTION_FROM_POINTS + room * above / (room + above)


def _rule(name: str, points: float) -> Evidence:
    return Evidence("rule", name, points, name)


def _corrected_by(shift: float) -> Evidence:
    """Corrections have passed no gate, so they can save a message but never get it refused."""
    test = "LEARNT_SPAM" if shift > 0 else "LEARNT_HAM"
    test = test if abs(shift) >= NOTABLE_POINTS else ""
    return Evidence("correction", "what recent labels suggest", shift, test, tag_only=shift > 0)
