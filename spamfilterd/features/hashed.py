"""A message as a sorted set of feature ids, each group in its own range of slots."""

from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamfilterd.features import fields
from spamfilterd.mail.message import Message

Ids = NDArray[np.uint32]

FEATURE_VERSION = 1
KINDS = ("word", "phrase", "spelling", "header", "link", "markup")
_BITS = (18, 18, 18, 16, 15, 13)
GROUP_STARTS = np.cumsum([0, *(1 << bits for bits in _BITS)]).astype(np.uint32)
SLOTS = int(GROUP_STARTS[-1])
_SPACES = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256))


def _hash(tokens: list[bytes]) -> Ids:
    return np.fromiter(map(crc32, tokens), np.uint32, len(tokens))


def _groups(message: Message, body_only: bool) -> tuple[list[Ids], list[list[bytes]]]:
    text = f"{message.subject} {message.text}    ".lower().encode()
    words = text.translate(_SPACES).split()
    hashes = _hash(words)
    grams = np.ndarray((min(len(text), 2000) - 3,), np.uint32, text, 0, (1,))
    headers = [] if body_only else fields.header_tokens(message)
    others = [
        [token.encode() for token in tokens]
        for tokens in (headers, fields.link_tokens(message), fields.markup_tokens(message))
    ]
    raw = [hashes, hashes[:-1] * np.uint32(31) + hashes[1:], grams, *map(_hash, others)]
    return [
        (values * np.uint32(0x9E3779B1) >> np.uint32(32 - bits)) + start
        for values, bits, start in zip(raw, _BITS, GROUP_STARTS, strict=False)
    ], [words, *others]


class HashedFeatures:
    name = "hashed"
    kinds = KINDS
    group_starts = GROUP_STARTS

    def __init__(self, body_only: bool = False) -> None:
        self.body_only = body_only

    def ids(self, message: Message) -> Ids:
        return np.unique(np.concatenate(_groups(message, self.body_only)[0]))

    def names(self, message: Message) -> dict[int, str]:
        ids, (words, *others) = _groups(message, self.body_only)
        pairs = [a + b" " + b for a, b in zip(words, words[1:], strict=False)]
        named = [words, pairs, [b"letters"] * len(ids[2]), *others]
        return {
            int(slot): name.decode(errors="replace")
            for group, names in zip(ids, named, strict=True)
            for slot, name in zip(group, names, strict=True)
        }
