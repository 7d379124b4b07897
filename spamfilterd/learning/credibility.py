"""Keeping a few users' odd labels out of the base model, where the gate could not see the harm.

The gate tries a candidate on new labels, so a user who rescues every phish would vouch for
themselves. Users' labels are therefore first held against a reference: a model that is fitted to
the trusted labels alone, or else the starter. Honest corrections lie mostly near its threshold.
Nothing is raised.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from spamfilterd.learning.influence import is_trusted, newsletter_reporters
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store.ledger import Label

SURELY_SPAM_POINTS, SURELY_HAM_POINTS = 7.0, 1.0
# A user is out of step in a class if the reference is sure of the opposite so often.
OUT_OF_STEP_LABELS, OUT_OF_STEP_SHARE = 2, 1 / 3


def credible(
    events: Sequence[Label], points: Mapping[str, float], settings: LearningSettings
) -> list[Label]:
    """The events without the users' doubtful ones. `points` has the reference's scores."""
    trusted = is_trusted(settings)
    users = [label for label in events if not trusted(label)]
    by_teacher, rescuers = defaultdict(list), defaultdict(set)
    for label in users:
        if label.fingerprint in points:
            by_teacher[label.teacher, label.spam].append(_is_far_off(label, points))
    # Spam of a new kind looks like ham too, so only those who junk newsletters are doubted for it.
    reporters = newsletter_reporters(users)
    out_of_step = {
        (teacher, spam)
        for (teacher, spam), far_off in by_teacher.items()
        if sum(far_off) >= max(OUT_OF_STEP_LABELS, OUT_OF_STEP_SHARE * len(far_off))
        and (not spam or teacher in reporters)
    }
    for label in users:
        if not label.spam:
            rescuers[label.fingerprint].add(label.teacher)

    def is_doubtful(label: Label) -> bool:
        if label.spam:
            return (label.teacher, True) in out_of_step
        is_alone = len(rescuers[label.fingerprint]) < settings.agreeing_users
        return is_alone and ((label.teacher, False) in out_of_step or _is_far_off(label, points))

    return [label for label in events if trusted(label) or not is_doubtful(label)]


def _is_far_off(label: Label, points: Mapping[str, float]) -> bool:
    if (score := points.get(label.fingerprint)) is None:
        return False
    return score <= SURELY_HAM_POINTS if label.spam else score >= SURELY_SPAM_POINTS
