"""How often each of the admin's rules has matched, in memory that the supervisor can read.

Rules come and go with reloads, so they have no fixed places as other counters do. One process
appends a pair of numbers for each name that it meets: the name's hash, which is the same in all
processes of a daemon since they are forks, and its count. Nothing here raises.
"""

import mmap

from spamfilterd.checks.rules.matching import MAX_RULES

_MOST_NAMES = 2 * MAX_RULES  # past these, which only many reloads can bring, counting starts anew
_NUMBER_BYTES = 8


class RuleHits:
    def __init__(self) -> None:
        # The first number says how many are in use after it. Pages cost nothing until they are.
        self._numbers = memoryview(mmap.mmap(-1, (1 + 2 * _MOST_NAMES) * _NUMBER_BYTES)).cast("q")
        self._places: dict[int, int] = {}  # of each hash's count; only for the one that counts

    def count(self, name: str) -> None:
        numbers, key = self._numbers, hash(name)
        if 2 * len(self._places) != numbers[0]:  # a worker takes over from its predecessor
            self._places = {numbers[at]: at + 1 for at in range(1, numbers[0], 2)}
        if key not in self._places:
            if len(self._places) == _MOST_NAMES:
                numbers[0], self._places = 0, {}
            at = numbers[0] + 1
            numbers[at], numbers[at + 1] = key, 0
            numbers[0], self._places[key] = at + 1, at + 1
        numbers[self._places[key]] += 1

    def by_hash(self) -> dict[int, int]:
        pairs = self._numbers[1 : self._numbers[0] + 1].tolist()
        return dict(zip(pairs[::2], pairs[1::2], strict=True))
