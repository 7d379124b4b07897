"""The id that each scanned message gets: 16 hexadecimal digits that sort by time.

An id is the time in microseconds followed by a few random bits, so workers and hosts need not agree
on a counter. It can be guessed, and so it is no secret. Nothing here raises.
"""

import random
import re
import time

_RANDOM_BITS = 10
_LAST_SECOND = 9e9  # in the year 2255, and the last that fits in a signed 64-bit number
_FORM = re.compile(r"[0-7][0-9a-fA-F]{15}")


def new_id() -> str:
    return id_text(time.time_ns() // 1000 << _RANDOM_BITS | random.getrandbits(_RANDOM_BITS))


def id_text(number: int) -> str:
    return f"{number:016x}"


def id_number(text: str) -> int | None:
    """None if `text` is not an id."""
    return int(text, 16) if _FORM.fullmatch(text) else None


def first_number_at(seconds: float) -> int:
    """No id that was made from this time on has a lower number."""
    return int(min(max(seconds, 0), _LAST_SECOND) * 1e6) << _RANDOM_BITS


def time_of(number: int) -> float:
    return (number >> _RANDOM_BITS) / 1e6
