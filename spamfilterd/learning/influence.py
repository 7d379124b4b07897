"""Whose labels count for how much, and when enough have come to refit the base model.

Everything here follows from the standing labels and the settings, so undoing labels undoes it too.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from spamfilterd.settings.learning import LearningSettings

ADMIN = ""  # the teacher of labels that name no user
USER_SHARE = 0.1  # of a class in the base model, if that is more than `user_cap`
FEW_LABELS = 20  # worth a refit once they have waited `retrain_hours`
LEAST_PER_CLASS = 10  # with fewer, the gate could not see one kind of error


class Label(NamedTuple):
    id: int
    fingerprint: str
    spam: bool
    teacher: str
    bulk: bool
    taught: float
    sent: float
    size: int


def cap(teacher: str, settings: LearningSettings) -> int | None:
    """How many of this teacher's labels of one class count as corrections; None for all."""
    if teacher == ADMIN or any(teacher == name.lower() for name in settings.trusted_users):
        return None
    return settings.user_cap


def counted(standing: Sequence[Label], settings: LearningSettings) -> list[Label]:
    """The labels that a base model is fitted to. Both lists are oldest first."""
    trusted = {name for name in {label.teacher for label in standing} if not cap(name, settings)}

    def newest(limits: dict[bool, int]) -> list[Label]:
        taken: Counter[tuple[str, bool]] = Counter()
        kept = []
        for label in reversed(standing):
            taken[label.teacher, label.spam] += 1
            if label.teacher in trusted or taken[label.teacher, label.spam] <= limits[label.spam]:
                kept.append(label)
        return kept[::-1]

    # The share is of what counts under the plain cap, so that a flood cannot raise its own limit.
    sizes = Counter(label.spam for label in newest(dict.fromkeys((False, True), settings.user_cap)))
    return newest(
        {spam: max(settings.user_cap, int(USER_SHARE * sizes[spam])) for spam in (False, True)}
    )


def obstacle(labels: Sequence[Label], settings: LearningSettings) -> str:
    """Why the daemon would not refit from these counted labels by itself, or nothing."""
    spam = sum(label.spam for label in labels)
    if min(spam, len(labels) - spam) < LEAST_PER_CLASS:
        return f"it needs {LEAST_PER_CLASS} labels of each class"
    teacher, count = Counter(label.teacher for label in labels).most_common(1)[0]
    if cap(teacher, settings) and 2 * count > len(labels):
        return f"most labels come from one user, {teacher}, who is not in trusted_users"
    return ""


def refit_due(
    standing: Sequence[Label], after: int, settings: LearningSettings, now: float
) -> bool:
    """Whether the labels that came after label `after` call for a new base model."""
    labels = counted(standing, settings)
    new = [label for label in labels if label.id > after]
    waited = len(new) >= FEW_LABELS and now - new[0].taught >= settings.retrain_hours * 3600
    return (waited or len(new) >= settings.retrain_labels) and not obstacle(labels, settings)
