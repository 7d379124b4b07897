"""A message as a sorted set of feature ids, each group in a range of slots of its own.

Stored models depend on these ids, so none may move. New evidence goes elsewhere in the model.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sized
from itertools import accumulate, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from spamfilterd.features import characters, fields
from spamfilterd.features.passages import passage_keys
from spamfilterd.features.word_lists import split_lists
from spamfilterd.features.words import MIXER, WORD_BITS, first_of_each, word_ids
from spamfilterd.features.words import Ids as Ids
from spamfilterd.mail.message import Message

FEATURE_VERSION = 1
# Each group's kind of evidence, and the bits of its hashes.
_GROUPS = {
    "word": WORD_BITS,  # corrections find similar mail by the first group
    "style": 18,  # letter sequences from the opening of the text
    "subject": 15,
    "address": 15,  # letter sequences from fields.SPELLED_FIELDS
    "header": 14,
    "link": 15,
    "structure": 13,
}
KINDS = tuple(_GROUPS)
GROUP_STARTS = np.cumsum([0, *(1 << bits for bits in _GROUPS.values())]).astype(np.uint32)
SLOTS = int(GROUP_STARTS[-1])
SPELLED_CHARS = 1500
_SUBJECT_CHARS = 300
# For the groups after the first.
_SHIFTS = np.array([32 - bits for bits in _GROUPS.values()][1:], np.uint32)
_STARTS = GROUP_STARTS[1:-1]


class Extract(NamedTuple):
    """What a model needs of a message."""

    ids: Ids
    passages: Ids  # see features.passages


class _Reading:
    """One message's features in order, repeats included."""

    __slots__ = ("addresses", "ids", "sizes", "starts", "tokens", "units", "words")

    def __init__(self, message: Message, body_only: bool) -> None:
        subject = message.subject[:_SUBJECT_CHARS]
        prose, lists = split_lists(message.text)
        prose = f" {subject} {prose}  "
        self.units = units = characters.code_units(prose + lists)
        words, self.starts = characters.hash_tokens(units)
        spelled = SPELLED_CHARS
        if lists:
            prose_length = characters.length(prose)
            words[self.starts.searchsorted(prose_length - 1) :] ^= MIXER
            spelled = min(spelled, prose_length)
        self.words = word_ids(words)
        in_subject = words[: self.starts.searchsorted(characters.length(subject))]
        grams = characters.hash_grams(units[:spelled])
        self.addresses = [] if body_only else fields.spelled_fields(message)
        address_grams = words[:0]
        if any(self.addresses):
            address_grams = characters.hash_grams(characters.code_units("|".join(self.addresses)))
        form = [] if body_only else list(filter(None, fields.form_tokens(message)))
        links, structure = fields.link_tokens(message), fields.structure_tokens(message)
        self.tokens = [*form, *map(str.encode, links), *map(str.encode, structure)]
        named = np.fromiter(map(crc32, self.tokens), np.uint32, len(self.tokens))
        others: tuple[Sized, ...] = (grams, in_subject, address_grams, form, links, structure)
        self.sizes = sizes = np.array([*map(len, others)])
        ids = np.concatenate((grams, in_subject, address_grams, named))
        ids *= MIXER
        ids >>= _SHIFTS.repeat(sizes)
        ids += _STARTS.repeat(sizes)
        self.ids = np.concatenate((*self.words, ids))

    def names(self) -> Iterable[str]:
        """In the order of `ids`. A letter sequence is named after the word or field it is in."""
        edges = [*(self.starts + 1).tolist(), len(self.units)]
        words = [characters.as_text(self.units[a:b]).strip().lower() for a, b in pairwise(edges)]
        yield from words
        yield from map(" ".join, pairwise(words))
        for middle in range(1, self.sizes[0] + 1):
            yield words[max(0, bisect_right(edges, middle, hi=len(words)) - 1)] if words else ""
        yield from words[: self.sizes[1]]
        ends = list(accumulate(characters.length(value) + 1 for value in self.addresses))
        for middle in range(1, self.sizes[2] + 1):
            field = bisect_right(ends, middle)
            yield f"{fields.SPELLED_FIELDS[field].decode()}: {self.addresses[field]}"
        yield from (token.decode(errors="replace") for token in self.tokens)


class HashedFeatures:
    name = "hashed"
    kinds = KINDS
    group_starts = GROUP_STARTS

    def __init__(self, body_only: bool = False) -> None:
        self.body_only = body_only

    def ids(self, message: Message) -> Ids:
        return _distinct(_Reading(message, self.body_only).ids)

    def extract(self, message: Message) -> Extract:
        reading = _Reading(message, self.body_only)
        return Extract(_distinct(reading.ids), passage_keys(message, reading.words))

    def names(self, message: Message) -> dict[int, str]:
        reading = _Reading(message, self.body_only)
        return dict(zip(reading.ids.tolist(), reading.names(), strict=True))


def _distinct(ids: Ids) -> Ids:
    ids.sort()
    return ids.compress(first_of_each(ids))
