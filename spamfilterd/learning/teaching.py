"""The client side of `learn`: light to import, for the command and for spamd's TELL.

`teach` returns only once the labels are durable, and raises SpamfilterError otherwise.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from spamfilterd.base import control

Verb = Literal["spam", "ham", "forget"]

MAX_BATCH = 50
MAX_USER_LENGTH = 254


class Lesson(msgspec.Struct, frozen=True):
    """A request's fields. Its payload is the messages, one after another."""

    verb: Verb
    sizes: list[int]
    user: str | None = None
    # Speak with a teacher's rights, whoever we are: for requests that others made of us.
    restricted: bool = False


class LabelChange(msgspec.Struct, frozen=True):
    """What a lesson did for one message, with its scores."""

    changed: bool  # false if the ledger said so already
    before: float
    after: float
    refusal: str = ""  # why the message cannot be learnt
    agrees: bool = False  # whether it was left out for saying only what our verdict on it says


class LessonReply(msgspec.Struct, frozen=True):
    outcomes: list[LabelChange]
    notes: list[str]


def teach(
    state_dir: Path,
    verb: Verb,
    messages: Sequence[bytes],
    user: str | None = None,
    restricted: bool = False,
) -> LessonReply:
    """Label or forget at most MAX_BATCH messages through the daemon's learner."""
    lesson = Lesson(verb, [len(raw) for raw in messages], user, restricted)
    reply = control.ask_learner(state_dir, {"do": "teach", "lesson": lesson}, b"".join(messages))
    return msgspec.convert(reply, LessonReply)
