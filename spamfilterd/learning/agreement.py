"""Which of the users' labels have enough agreement to count for everybody.

Users agree when they give the same label to messages that are alike. Each user who says the
opposite calls for as many supporters again, and a trusted teacher who does so settles the matter.
The result follows from the given labels alone. The work is quadratic in them; nothing is raised.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spamfilterd.model.memory import HALF_PULL, Memory, Taught, remember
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


class Agreement:
    """It remembers which labels are alike, so make a new one when the common text changes."""

    def __init__(self, common: Hashes) -> None:
        self._common = common
        self._older_alike: dict[int, list[int]] = {}  # by the labels' numbers

    def agreed(self, users: Sequence[Taught], trusted: Memory, needed: int) -> list[Taught]:
        """Those that count for everybody, each naming its supporters. Newest first, as given."""
        names = sorted({label.teachers for label in users})
        if len(names) < needed:
            return []
        alike = self._likeness_matrix(users)
        spam = np.array([label.spam for label in users])
        teachers = np.searchsorted(np.array(names, object), [label.teachers for label in users])
        chosen = []
        for place in np.flatnonzero(alike.sum(axis=1) >= needed).tolist():
            label, (others,) = users[place], alike[place].nonzero()
            voices = teachers[others]
            supporters = set(voices[spam[others] == label.spam].tolist())
            opponents = set(voices.tolist()) - supporters
            if len(supporters) >= needed * (1 + len(opponents)) and all(
                trusted.spam[other] == label.spam for other in self._alike(trusted, label)
            ):
                shown = _shown(label.teachers, [names[one] for one in sorted(supporters)])
                chosen.append(label._replace(teachers=shown))
        return chosen

    def _likeness_matrix(self, users: Sequence[Taught]) -> NDArray[np.bool_]:
        numbers = np.array([label.number for label in users])
        known = self._older_alike
        # Labels mostly come at the new end. One that returns further down must meet all again.
        newest_known = max(known, default=0)
        if any(number < newest_known and number not in known for number in numbers.tolist()):
            known = {}
        memory, alike = remember(users), np.eye(len(users), dtype=bool)
        self._older_alike = {}
        places = {number: place for place, number in enumerate(numbers.tolist())}
        for place, label in enumerate(users):
            older = known.get(label.number)
            if older is None:
                older = numbers[self._alike(memory, label, after=place)].tolist()
            self._older_alike[label.number] = older
            if older:
                alike[place, [places[number] for number in older if number in places]] = True
        return alike | alike.T

    def _alike(self, memory: Memory, label: Taught, after: int = -1) -> list[int]:
        if not memory.spam or not (found := memory.compare(label.probe(self._common), after)):
            return []
        places: list[int] = found.places[found.pulls >= HALF_PULL].tolist()
        return places


def _shown(teacher: str, supporters: list[str]) -> str:
    names = [teacher, *(name for name in supporters if name != teacher)]
    rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + rest
