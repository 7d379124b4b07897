"""A long text's words by where they stand, so that its worst passage can be scored on its own.

Spam that is padded with honest prose looks harmless as a whole, but not passage by passage. Text
that only some readers see comes in here too, and nowhere else, so it can only count against.
The reader bounds the text, and the work is linear in it.
"""

import numpy as np

from spamfilterd.features import characters
from spamfilterd.features.words import WORD_BITS, Ids, WordIds, first_of_each, word_ids
from spamfilterd.mail.message import Message

BLOCK_TOKENS = 75  # a passage is two neighbouring blocks
SHORTEST_TEXT_CHARS = 1000  # a shorter text is its own only passage
_BLOCK_BITS = np.uint32(32 - WORD_BITS)
_BLOCK_MASK = np.uint32((1 << int(_BLOCK_BITS)) - 1)
_PIECE_CHARS = characters.MAX_UNITS // 2 - 1  # a character takes up to two code units
NO_PASSAGES: Ids = np.zeros(0, np.uint32)


def passage_keys(message: Message, sampled: WordIds) -> Ids:
    """Each word's id, together with the number of the block in which it first stands.

    `sampled` are the words of the message's Subject and text, which the caller has already.
    """
    texts = []
    if len(message.text) >= SHORTEST_TEXT_CHARS:
        texts.append(_words(message.whole_text) if message.is_sampled else sampled)
    if message.doubtful_text:
        texts.append(_words(message.doubtful_text))
    if not texts:
        return NO_PASSAGES

    keys, first_block = [], 0
    for tokens, pairs in texts:
        count = len(tokens) // BLOCK_TOKENS + 1
        blocks = np.arange(first_block, first_block + count, dtype=np.uint32)
        blocks = blocks.repeat(BLOCK_TOKENS)[: len(tokens)]
        keys += [tokens << _BLOCK_BITS | blocks, pairs << _BLOCK_BITS | blocks[1:]]
        first_block += count + 1  # so that no passage holds some of both texts
    ordered = np.concatenate(keys)
    ordered.sort()
    return ordered.compress(first_of_each(ordered >> _BLOCK_BITS))


def split_keys(keys: Ids) -> tuple[Ids, Ids]:
    """The feature ids, and their blocks."""
    return keys >> _BLOCK_BITS, keys & _BLOCK_MASK


def _words(text: str) -> WordIds:
    pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
    hashes = [characters.hash_tokens(characters.code_units(f" {piece}"))[0] for piece in pieces]
    return word_ids(np.concatenate(hashes))
