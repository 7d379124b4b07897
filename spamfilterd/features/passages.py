"""A long text's words by where they stand, so that its worst passage can be scored on its own.

Spam that is padded with honest prose looks harmless as a whole, but not passage by passage. Text
that only some readers see comes in here too, and nowhere else, so it can only count against.
The reader bounds the text, and the work is linear in it.
"""

import numpy as np

from spamfilterd.features import characters
from spamfilterd.features.hashed import WORD_BITS, Ids, first_of_each, word_ids
from spamfilterd.mail.message import Message

BLOCK_TOKENS = 75  # a passage is two neighbouring blocks
SHORTEST_TEXT_CHARS = 1000  # a shorter text is its own only passage
_BLOCK_BITS = np.uint32(32 - WORD_BITS)
_BLOCK_MASK = np.uint32((1 << int(_BLOCK_BITS)) - 1)
_PIECE_CHARS = characters.MAX_UNITS // 2 - 1  # a character takes up to two code units
_NONE: Ids = np.zeros(0, np.uint32)


def passage_keys(message: Message) -> Ids:
    """Each word's id, together with the number of the block in which it first stands."""
    text = message.whole_text
    texts = [text] if len(text) >= SHORTEST_TEXT_CHARS else []
    if message.doubtful_text:
        texts.append(message.doubtful_text)
    if not texts:
        return _NONE

    keys, first_block = [], 0
    for text in texts:
        words, pairs = word_ids(_tokens(text))
        blocks = np.arange(len(words), dtype=np.uint32) // BLOCK_TOKENS + first_block
        keys += [words << _BLOCK_BITS | blocks, pairs << _BLOCK_BITS | blocks[1:]]
        first_block += len(words) // BLOCK_TOKENS + 2  # no passage holds some of both texts
    ordered = np.concatenate(keys)
    ordered.sort()
    return ordered.compress(first_of_each(ordered >> _BLOCK_BITS))


def split_keys(keys: Ids) -> tuple[Ids, Ids]:
    """The feature ids, and their blocks."""
    return keys >> _BLOCK_BITS, keys & _BLOCK_MASK


def _tokens(text: str) -> characters.Hashes:
    pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
    hashes = [characters.hash_tokens(characters.code_units(f" {piece}"))[0] for piece in pieces]
    return np.concatenate(hashes)
