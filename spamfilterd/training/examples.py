"""A labelled message, reduced to what training needs."""

from typing import NamedTuple

from spamfilterd.features.hashed import HashedFeatures, Ids
from spamfilterd.mail.message import read_message


class Example(NamedTuple):
    source: str
    spam: bool
    date: float | None
    ids: Ids


def make_example(source: str, raw: bytes, spam: bool, body_only: bool = False) -> Example:
    message = read_message(raw)
    return Example(source, spam, message.date, HashedFeatures(body_only).ids(message))
