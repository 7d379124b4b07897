"""What a message is known by when it is compared with taught ones. Nothing is raised.

Traits are stored with taught messages, so a change here makes those a little harder to recognise.
The work is one pass over the message's features.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamfilterd.features.hashed import GROUP_STARTS, HashedFeatures, Ids
from spamfilterd.mail.message import Message

SKETCH_SIZE = 256
SHORT_TEXT = 30  # words and pairs: too few to know a message by
OPENING_WORDS = 14
OPENING_BYTES = 32  # of a bit set

_SCATTER = np.uint32(0x9E3779B1)
_WORD = re.compile(r"[^\W\d_]{1,30}")
_OPENING_CHARS, _FOOTER_CHARS = 300, 1000

Hashes = NDArray[np.uint32]


class Traits(Struct, frozen=True):
    minima: bytes  # of `min_hashes`
    is_short: bool
    opening: bytes  # of `opening_bits`
    author: str  # empty if it says nothing of who wrote the message
    is_newsletter: bool


def traits_of(message: Message) -> Traits:
    minima, is_short = min_hashes(HashedFeatures().ids(message))
    author = "" if is_discussion(message) else message.author.address
    return Traits(minima.tobytes(), is_short, opening_bits(message), author, is_newsletter(message))


def is_discussion(message: Message) -> bool:
    """A list that anybody can post to may put its own address on all of their mail."""
    return message.header(b"list-post")[:2].lower() not in (b"", b"no")


def is_newsletter(message: Message) -> bool:
    """Whether it offers to unsubscribe."""
    return not is_discussion(message) and (
        b"list-unsubscribe" in message.fields
        or "nsubscribe" in message.text[-_FOOTER_CHARS:].lower()
    )


def text_hashes(ids: Ids) -> Hashes:
    """The words and pairs of words among a message's ids, as `min_hashes` holds them."""
    return ids[: ids.searchsorted(GROUP_STARTS[1])] * _SCATTER


def min_hashes(ids: Ids) -> tuple[Hashes, bool]:
    """A one-permutation MinHash of the text, or of all features if the text is short (True).

    Each bin holds its smallest hash, or 0. Two messages agree in a bin about as often as they
    share a feature.
    """
    hashes = text_hashes(ids)
    if is_short := hashes.size < SHORT_TEXT:
        hashes = ids * _SCATTER
    hashes.sort()
    descending = hashes[::-1]  # so that a bin's smallest is written last
    minima = np.zeros(SKETCH_SIZE, np.uint32)
    minima[(descending >> 24).astype(np.intp)] = descending
    return minima, is_short


def sketch(minima: Hashes) -> NDArray[np.uint8]:
    """A byte of each bin, from 1 to 251, or 0 if it is empty."""
    bins = (minima % 251 + 1).astype(np.uint8)
    bins[minima == 0] = 0
    return bins


def opening_bits(message: Message) -> bytes:
    """Two bit sets: the words of the Subject, and the first pairs of words above any signature."""
    subject = _WORD.findall(message.subject[:_OPENING_CHARS].lower())[:OPENING_WORDS]
    start = message.text[:_OPENING_CHARS].partition(" -- ")[0].lower()
    pairs = map(" ".join, pairwise(["", *_WORD.findall(start)[:OPENING_WORDS]]))
    return _bit_set(subject) + _bit_set(pairs)


def _bit_set(items: Iterable[str]) -> bytes:
    bits = {crc32(item.encode(errors="replace")) % (8 * OPENING_BYTES) for item in items}
    return sum(1 << bit for bit in bits).to_bytes(OPENING_BYTES)
