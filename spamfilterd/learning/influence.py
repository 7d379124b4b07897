"""Which labels a base model is fitted to, and when enough have come to refit it.

Everything here follows from the ledger's events and the settings, so undoing labels undoes it too.
Nothing is raised, and the work is linear in the events.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store.ledger import ADMIN, Label

USER_SHARE = 0.1  # of a class in the base model, if that is more than `user_cap`
FEW_LABELS = 20  # worth a refit once they have waited `retrain_hours`
# With fewer of a class, a refit can do worse than the starter, unseen by the gate.
WORTH_A_MODEL = 50
FEW_NEWSLETTERS = 2  # senders
LEAST_PER_CLASS = 10  # with fewer, the gate could not see one kind of error


def trusted_teachers(settings: LearningSettings) -> set[str]:
    """Those whose labels count for everybody, without a cap."""
    return {ADMIN, *(name.strip().lower() for name in settings.trusted_users)}


def is_trusted(settings: LearningSettings) -> Callable[[Label], bool]:
    """An import is the admin's doing, whoever owns its labels."""
    teachers = trusted_teachers(settings)
    return lambda label: label.bulk or label.teacher in teachers


def newsletter_reporters(users: Sequence[Label]) -> set[str]:
    """Those who report many senders' newsletters, as a way to unsubscribe."""
    reported = {(one.teacher, one.newsletter) for one in users if one.spam and one.newsletter}
    senders = Counter(teacher for teacher, _ in reported)
    return {teacher for teacher, count in senders.items() if count > FEW_NEWSLETTERS}


def without_matters_of_taste(users: Sequence[Label]) -> list[Label]:
    reporters = newsletter_reporters(users)
    return [one for one in users if not (one.spam and one.newsletter and one.teacher in reporters)]


def counted(events: Sequence[Label], settings: LearningSettings) -> list[Label]:
    """One label for each message that a base model is fitted to. Both are oldest first.

    A further label that agrees never takes a message out, nor makes it seem new.
    """
    trusted = is_trusted(settings)
    by_trusted, by_users = defaultdict(list), defaultdict(list)
    for label in events:
        if trusted(label):
            by_trusted[label.fingerprint].append(label)
    for label in without_matters_of_taste(
        [one for one in events if one.fingerprint not in by_trusted]
    ):
        by_users[label.fingerprint].append(label)
    uncapped = [_start_of_last_run(given) for given in by_trusted.values()]
    capped = list(filter(None, map(_majority, by_users.values())))
    capped.sort(reverse=True)
    # The share is of what counts under the plain cap, so that a flood cannot raise its own limit.
    plain = _within(capped, dict.fromkeys((False, True), settings.user_cap))
    sizes = Counter(label.spam for label in uncapped + plain)
    limits = {spam: max(settings.user_cap, int(USER_SHARE * sizes[spam])) for spam in (False, True)}
    return sorted(uncapped + _within(capped, limits))


def _start_of_last_run(given: Sequence[Label]) -> Label:
    """The label that first said what the newest one says."""
    place = len(given) - 1
    while place and given[place - 1].spam == given[-1].spam:
        place -= 1
    return given[place]


def _majority(given: Sequence[Label]) -> list[Label]:
    """The users' last words on one message, on the side that most take. None if they are tied."""
    last_words = sorted({label.teacher: label for label in given}.values())
    ham, spam = ([label for label in last_words if label.spam == side] for side in (False, True))
    return [] if len(ham) == len(spam) else max(ham, spam, key=len)


def _within(newest_first: Sequence[list[Label]], limits: dict[bool, int]) -> list[Label]:
    """Charge each message to its first supporter, or else to a later one who has room left."""
    charged: Counter[tuple[str, bool]] = Counter()
    kept: dict[str, Label] = {}
    for candidates in (slice(1), slice(1, None)):
        for supporters in newest_first:
            for label in supporters[candidates]:
                account = label.teacher, label.spam
                if label.fingerprint not in kept and charged[account] < limits[label.spam]:
                    charged[account] += 1
                    kept[label.fingerprint] = label
    return list(kept.values())


def obstacle(labels: Sequence[Label], settings: LearningSettings) -> str:
    """Why the daemon would not refit from these counted labels by itself, or nothing."""
    spam = sum(label.spam for label in labels)
    if min(spam, len(labels) - spam) < LEAST_PER_CLASS:
        return f"it needs {LEAST_PER_CLASS} labels of each class"
    teachers = Counter(ADMIN if label.bulk else label.teacher for label in labels)
    teacher, count = teachers.most_common(1)[0]
    if teacher not in trusted_teachers(settings) and 2 * count > len(labels):
        return f"most labels come from one user, {teacher}, who is not in trusted_users"
    return ""


def refit_due(events: Sequence[Label], after: int, settings: LearningSettings, now: float) -> bool:
    """Whether the labels that came after label `after` call for a new base model."""
    labels = counted(events, settings)
    new = [label for label in labels if label.id > after]
    waited = len(new) >= FEW_LABELS and now - new[0].taught >= settings.retrain_hours * 3600
    spam = sum(label.spam for label in labels)
    waited = waited and min(spam, len(labels) - spam) >= WORTH_A_MODEL
    return (waited or len(new) >= settings.retrain_labels) and not obstacle(labels, settings)
