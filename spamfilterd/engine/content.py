"""The evidence in a message itself: what was learnt, and the few things that have fixed points.

The engine adds what the admin's settings say. Learning, which must not go by those, stops here.
"""

from spamfilterd.checks.site import Signs
from spamfilterd.engine.assessment import NOTABLE_POINTS, Assessment
from spamfilterd.mail.limits import STRUCTURAL_LIMITS
from spamfilterd.mail.message import Message
from spamfilterd.model.correction import Correction
from spamfilterd.model.evidence import Evidence
from spamfilterd.model.linear import Model

GTUBE_POINTS = 1000.0
STRUCTURAL_LIMIT_POINTS = 3.0
WORD_SALAD_POINTS = 2.0  # more than its words can take away by sharing slots with others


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
    if message.salad and not base.is_classic:
        evidence.append(_rule("WORD_SALAD", WORD_SALAD_POINTS))
    if correction is not None:
        points = sum([piece.points for piece in evidence])
        if shift := correction.apply(base, score.ids, points) - points:
            evidence.append(_corrected_by(shift))
    ids = b"" if base.is_classic or base.info.body_only else score.ids.tobytes()
    tricks = tuple(message.tricks)
    return Assessment(evidence, base.id, tricks=tricks, unseen=score.unseen, hashed_ids=ids)


def _rule(name: str, points: float) -> Evidence:
    return Evidence("rule", name, points, name)


def _corrected_by(shift: float) -> Evidence:
    """Corrections have passed no gate, so they can save a message but never get it refused."""
    test = "LEARNT_SPAM" if shift > 0 else "LEARNT_HAM"
    test = test if abs(shift) >= NOTABLE_POINTS else ""
    return Evidence("correction", "the trend of recent labels", shift, test, tag_only=shift > 0)
