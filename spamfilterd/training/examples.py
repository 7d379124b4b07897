"""A labelled message, reduced to what training needs: a few kilobytes."""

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
    packed_passages: bytes
    signs: tuple[str, ...]

    @property
    def ids(self) -> Ids:
        packed = np.frombuffer(self.packed_ids, np.uint16)
        ids = _BLOCK_EDGES[:-1].repeat(packed[:_BLOCKS])
        ids += packed[_BLOCKS:]
        return ids

    @property
    def passages(self) -> Ids:
        return np.frombuffer(self.packed_passages, np.uint32)


def refusal(message: Message) -> str:
    """Why a message cannot be learnt, or nothing."""
    if message.gtube:
        return "it is the GTUBE test message"
    if not message.subject and not message.text and not message.headers:
        return "it is empty"
    return ""


def make_example(
    source: str, message: Message, spam: bool, signs: tuple[str, ...] = (), body_only: bool = False
) -> Example:
    ids, passages = HashedFeatures(body_only).extract(message)
    return Example(source, spam, message.date, pack_ids(ids), passages.tobytes(), signs)


def pack_ids(ids: Ids) -> bytes:
    per_block = np.diff(ids.searchsorted(_BLOCK_EDGES))
    return np.concatenate((per_block, ids), dtype=np.uint16, casting="unsafe").tobytes()
