"""A labelled message, reduced to what training needs: about 3 kB, whatever its size."""

from typing import NamedTuple

import numpy as np

from spamfilterd.features.hashed import SLOTS, HashedFeatures, Ids
from spamfilterd.mail.message import Message

_BLOCK_EDGES = np.arange(0, SLOTS + (1 << 16), 1 << 16, dtype=np.uint32)
_BLOCKS = len(_BLOCK_EDGES) - 1


class Example(NamedTuple):
    source: str
    spam: bool
    date: float | None
    # At half their size: how many ids each block of 65,536 slots has, then their low 16 bits.
    packed_ids: bytes
    signs: tuple[str, ...] = ()

    @property
    def ids(self) -> Ids:
        packed = np.frombuffer(self.packed_ids, np.uint16)
        ids = _BLOCK_EDGES[:-1].repeat(packed[:_BLOCKS])
        ids += packed[_BLOCKS:]
        return ids


def make_example(
    source: str, message: Message, spam: bool, signs: tuple[str, ...] = (), body_only: bool = False
) -> Example:
    ids = HashedFeatures(body_only).ids(message)
    edges = ids.searchsorted(_BLOCK_EDGES)
    packed = np.concatenate((edges[1:] - edges[:-1], ids), dtype=np.uint16, casting="unsafe")
    return Example(source, spam, message.date, packed.tobytes(), signs)
