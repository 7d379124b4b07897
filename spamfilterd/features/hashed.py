"""A message as a sorted set of feature ids, each group in a range of slots of its own.

Stored models depend on these ids, so none may move. New evidence goes elsewhere in the model.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sized
from itertools import accumulate, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamfilterd.features import characters, fields
from spamfilterd.mail.message import Message

Ids = NDArray[np.uint32]

FEATURE_VERSION = 1
# Each group's kind of evidence, and the bits of its hashes.
_GROUPS = {
    "word": 19,  # tokens and pairs of tokens; corrections find similar mail by the first group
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
WORD_BITS = _GROUPS["word"]
SPELLED_CHARS = 1500
_SUBJECT_CHARS = 300
_SHIFTS = np.array([32 - bits for bits in _GROUPS.values()], np.uint32)
_STARTS = GROUP_STARTS[:-1]
_MIXER, _PAIR_MIXER = np.uint32(0x9E3779B1), np.uint32(0x85EBCA6B)


def word_ids(words: characters.Hashes) -> tuple[Ids, Ids]:
    """The ids of these tokens, and of each neighbouring pair of them."""
    return words * _MIXER >> _SHIFTS[0], _pairs(words) * _MIXER >> _SHIFTS[0]


def _pairs(words: characters.Hashes) -> characters.Hashes:
    return words[:-1] * _PAIR_MIXER + words[1:]


def first_of_each(ordered: Ids) -> NDArray[np.bool_]:
    """Marks each value's first place in a sorted array. np.unique takes several times as long."""
    is_first = np.empty(len(ordered), bool)
    is_first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], is_first[1:])
    return is_first


class _Reading:
    """One message's features in order, repeats included."""

    __slots__ = ("addresses", "ids", "sizes", "starts", "tokens", "units")

    def __init__(self, message: Message, body_only: bool) -> None:
        subject = message.subject[:_SUBJECT_CHARS]
        self.units = units = characters.code_units(f" {subject} {message.text}  ")
        words, self.starts = characters.hash_tokens(units)
        pairs = _pairs(words)
        in_subject = words[: self.starts.searchsorted(characters.length(subject))]
        grams = characters.hash_grams(units[:SPELLED_CHARS])
        self.addresses = [] if body_only else fields.spelled_fields(message)
        address_grams = words[:0]
        if any(self.addresses):
            address_grams = characters.hash_grams(characters.code_units("|".join(self.addresses)))
        form = [] if body_only else list(filter(None, fields.form_tokens(message)))
        links, structure = fields.link_tokens(message), fields.structure_tokens(message)
        self.tokens = [*form, *map(str.encode, links), *map(str.encode, structure)]
        named = np.fromiter(map(crc32, self.tokens), np.uint32, len(self.tokens))
        others: tuple[Sized, ...] = (grams, in_subject, address_grams, form, links, structure)
        self.sizes = sizes = np.array([len(words) + len(pairs), *map(len, others)])
        self.ids = ids = np.concatenate((words, pairs, grams, in_subject, address_grams, named))
        ids *= _MIXER
        ids >>= _SHIFTS.repeat(sizes)
        ids += _STARTS.repeat(sizes)

    def names(self) -> Iterable[str]:
        """In the order of `ids`. A letter sequence is named after the word or field it is in."""
        edges = [*(self.starts + 1).tolist(), len(self.units)]
        words = [characters.as_text(self.units[a:b]).strip().lower() for a, b in pairwise(edges)]
        yield from words
        yield from map(" ".join, pairwise(words))
        for middle in range(1, self.sizes[1] + 1):
            yield words[max(0, bisect_right(edges, middle, hi=len(words)) - 1)] if words else ""
        yield from words[: self.sizes[2]]
        ends = list(accumulate(characters.length(value) + 1 for value in self.addresses))
        for middle in range(1, self.sizes[3] + 1):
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
        ids = _Reading(message, self.body_only).ids
        ids.sort()
        return ids.compress(first_of_each(ids))

    def names(self, message: Message) -> dict[int, str]:
        reading = _Reading(message, self.body_only)
        return dict(zip(reading.ids.tolist(), reading.names(), strict=True))
