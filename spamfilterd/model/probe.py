"""A message that is being compared with taught ones. Nothing is raised.

Most mail is like none of them, which its opening shows. The rest is worked out only when needed.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilterd.mail.addresses import domain_of
from spamfilterd.mail.domains import registered_domain
from spamfilterd.model.traits import SKETCH_SIZE, Hashes, sketch

NO_SENDER = bytes(8)
_LEAST_OWN_BINS = 10
_CACHED_SENDERS = 4096


class Text(NamedTuple):
    bins: NDArray[np.intp]  # those to compare by
    sketch: NDArray[np.uint8]  # at those bins, as a column
    is_telling: bool  # whether it has enough words of its own to be known by them


class Probe:
    def __init__(
        self,
        opening: bytes,
        author: str,
        common: Hashes,
        min_hashes: Callable[[], tuple[Hashes, bool]],
        is_proven: Callable[[], bool],
        is_newsletter: Callable[[], bool],
    ) -> None:
        """`common` holds the sorted hashes of text that many unrelated messages share."""
        self.opening = np.frombuffer(opening, "<u8").reshape(2, -1, 1)
        half = len(opening) // 2
        sizes = [[int.from_bytes(bits).bit_count()] for bits in (opening[:half], opening[half:])]
        self.opening_sizes = np.array(sizes, np.float32)
        self.senders = sender_hashes(author) if author else ()
        self.is_proven, self.is_newsletter = is_proven, is_newsletter
        self._common, self._min_hashes = common, min_hashes

    @cached_property
    def text(self) -> Text:
        minima, is_short = self._min_hashes()
        is_own = np.ones(SKETCH_SIZE, bool)
        if self._common.size:
            is_own = self._common.take(self._common.searchsorted(minima), mode="clip") != minima
        is_telling = not is_short and np.count_nonzero(minima[is_own]) >= _LEAST_OWN_BINS
        bins = np.flatnonzero(is_own) if is_telling else np.arange(SKETCH_SIZE)
        return Text(bins, sketch(minima[bins])[:, None], bool(is_telling))


@lru_cache(_CACHED_SENDERS)
def sender_hashes(address: str) -> tuple[bytes, bytes]:
    """Of the address and of its domain."""
    own, domain = (
        blake2b(name.encode(errors="replace"), digest_size=len(NO_SENDER)).digest()
        for name in (address, registered_domain(domain_of(address)))
    )
    return own, domain
