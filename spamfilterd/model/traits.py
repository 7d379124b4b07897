"""What a message is known by when it is compared with taught ones. Nothing is raised.

Traits are stored with taught messages, so a change here makes those a little harder to recognise.
The work is one pass over the message's features.
"""

import re
from itertools import pairwise
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamfilterd.features.hashed import GROUP_STARTS, HashedFeatures, Ids
from spamfilterd.mail.addresses import MAX_ADDRESS_CHARS
from spamfilterd.mail.message import Message

SKETCH_SIZE = 256
SHORT_TEXT = 30  # words and pairs: too few to know a message by
OPENING_WORDS = 14
OPENING_BYTES = 32  # of a bit set

_SCATTER = np.uint32(0x9E3779B1)
_LETTERS_ONLY = bytes(byte if byte > 127 or chr(byte).isalpha() else 32 for byte in range(256))
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")
_OPENING_CHARS, _FOOTER_CHARS = 200, 1000

Hashes = NDArray[np.uint32]


class Traits(Struct, frozen=True):
    minima: bytes  # of `min_hashes`
    is_short: bool
    opening: bytes  # of `opening_bits`
    author: str  # empty if it says nothing of who wrote the message
    is_newsletter: bool


def traits_of(message: Message) -> Traits:
    minima, is_short = min_hashes(HashedFeatures().ids(message))
    return Traits(
        minima.tobytes(),
        is_short,
        opening_bits(message),
        author_of(message),
        is_newsletter(message),
    )


def author_of(message: Message) -> str:
    return "" if is_discussion(message) else message.author.address[:MAX_ADDRESS_CHARS]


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
    subject = _word_hashes(message.subject[:_OPENING_CHARS])
    start = _word_hashes(message.text[:_OPENING_CHARS].partition(" -- ")[0])
    return _bit_set(subject) + _bit_set([(a >> 8) ^ b for a, b in pairwise([0, *start])])


def _word_hashes(text: str) -> list[int]:
    # Chinese, Japanese and Thai are written without spaces, so each character counts as a word.
    if not text.isascii() and _UNSPACED.search(text):
        text = _UNSPACED.sub(r" \g<0> ", text[: 8 * OPENING_WORDS])
    words = text.lower().encode(errors="replace").translate(_LETTERS_ONLY).split()
    return list(map(crc32, words[:OPENING_WORDS]))


def _bit_set(hashes: list[int]) -> bytes:
    bits = 0
    for one in hashes:
        bits |= 1 << one % (8 * OPENING_BYTES)
    return bits.to_bytes(OPENING_BYTES)
