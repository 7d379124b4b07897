"""Which of the users' labels have enough agreement to count for everybody.

Users agree when they give the same label to messages that are alike. Each user who says the
opposite calls for as many supporters again, and a trusted teacher who does so settles the matter.
The result follows from the given labels alone. The work is quadratic in them; nothing is raised.
"""

from collections import defaultdict
from collections.abc import Sequence

from spamfilterd.model.memory import BY_TEXT, HALF_PULL, Memory, Probe, Taught, remember
from spamfilterd.model.traits import Hashes
from spamfilterd.settings.learning import LearningSettings

# So many labels from only two users show that a site has no more users who would teach.
SMALL_SITE_LABELS = 20
_NAMES_SHOWN = 3


def quorum(users: Sequence[Taught], settings: LearningSettings) -> int:
    """How many users must agree."""
    if len(users) < SMALL_SITE_LABELS:
        return settings.agreeing_users
    return min(settings.agreeing_users, max(len({label.teachers for label in users}), 2))


def agreed(users: Sequence[Taught], trusted: Memory, common: Hashes, needed: int) -> list[Taught]:
    """Those of the users' labels that count for everybody, each naming its supporters."""
    if len({label.teachers for label in users}) < needed:
        return []
    memory, probes = remember(users), [Probe.of_taught(label, common) for label in users]
    # For each label, the users who said ham of a like message, and those who said spam.
    voices: defaultdict[int, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for place, label in enumerate(users):
        voices[place][label.spam].add(label.teachers)
        for other in _alike(memory, probes[place], after=place):
            voices[place][users[other].spam].add(users[other].teachers)
            voices[other][label.spam].add(label.teachers)
    chosen = []
    for place, label in enumerate(users):
        supporters, opponents = voices[place][label.spam], voices[place][not label.spam]
        if len(supporters) >= needed * (1 + len(opponents - supporters)) and all(
            trusted.spam[other] == label.spam for other in _alike(trusted, probes[place])
        ):
            chosen.append(label._replace(teachers=_names(label.teachers, supporters)))
    return chosen


def _alike(memory: Memory, probe: Probe, after: int = -1) -> list[int]:
    if after + 1 >= len(memory.spam) or not (found := memory.compare(probe, after, BY_TEXT[1])):
        return []
    places, pulls = found[:2]
    alike: list[int] = places[pulls >= HALF_PULL].tolist()
    return alike


def _names(teacher: str, supporters: set[str]) -> str:
    names = [teacher, *sorted(supporters - {teacher})]
    rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + rest
