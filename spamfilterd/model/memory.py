"""A memory of taught messages, and the one among them that a new message is most like.

Only that one acts, so many faint likenesses never add up to a verdict. The work is one pass over
the sketches, and a little more for those that come close. Nothing is raised.
"""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message
from spamfilterd.model import traits
from spamfilterd.model.traits import OPENING_BYTES, SKETCH_SIZE, Hashes, Traits

# How strongly a label acts: not at all, halfway to the threshold, or fully.
NO_PULL, HALF_PULL, FULL_PULL = PULLS = (0.0, 1.0, 2.0)
# The shares of features in common at which it does so.
BY_TEXT = (0.12, 0.3, 0.5)
BY_EVERYTHING = (0.7, 0.75, 0.9)  # for a message with little text of its own

_LEAST_OWN_BINS = 10
_NO_MATCH = np.uint8(255)  # is in no sketch
_SAME_MESSAGE = 0.95
_AS_GOOD = 0.15  # among one sender's labels, the newest wins unless another is this much closer

_DETAILS = np.dtype(
    [
        ("number", "<i8"),
        ("taught", "<f8"),
        ("author", "<u8"),
        ("domain", "<u8"),
        ("opening", "<u8", (2, OPENING_BYTES // 8)),
        ("is_newsletter", "?"),
    ],
    align=True,
)

Floats = NDArray[np.float64]
Places = NDArray[np.intp]


class Taught(NamedTuple):
    """A label on its way into a memory."""

    number: int
    spam: bool
    teachers: str  # for people to read
    taught: float
    traits: Traits
    covers_author: bool = False  # whether it acts on other proven mail from the same address
    covers_domain: bool = False  # or even from the same domain


class Match(NamedTuple):
    pull: float
    spam: bool
    number: int
    teachers: str
    taught: float
    by_sender: bool


class Probe:
    """A message that is being compared. What only a close match needs is worked out late."""

    def __init__(self, minima: Hashes, is_short: bool, common: Hashes) -> None:
        """`common` holds the sorted hashes of text that many unrelated messages share."""
        self._minima, self._is_short, self._common = minima, is_short, common
        bins = traits.sketch(minima)
        self.filled = bins != 0
        self.column = np.where(self.filled, bins, _NO_MATCH)[:, None]
        self.size = np.count_nonzero(bins)
        self.author = self.domain = 0  # hashes, if the sender is proven
        self.is_newsletter = False
        self._opening: bytes | Message = b""

    @classmethod
    def of_message(cls, message: Message, ids: Hashes, is_proven: bool, common: Hashes) -> "Probe":
        probe = cls(*traits.min_hashes(ids), common)
        probe._opening = message
        if is_proven and not traits.is_discussion(message):
            probe.author = _hash(message.author.address)
            probe.domain = _hash(registered_domain(message.author.domain))
            probe.is_newsletter = traits.is_newsletter(message)
        return probe

    @classmethod
    def of_taught(cls, taught: Taught, common: Hashes) -> "Probe":
        known = taught.traits
        probe = cls(np.frombuffer(known.minima, np.uint32), known.is_short, common)
        probe._opening, probe.is_newsletter = known.opening, known.is_newsletter
        probe.author = _hash(known.author) if taught.covers_author else 0
        return probe

    @cached_property
    def opening(self) -> NDArray[np.uint64]:
        source = self._opening
        bits = source if isinstance(source, bytes) else traits.opening_bits(source)
        return np.frombuffer(bits, "<u8").reshape(2, -1)

    @cached_property
    def telling(self) -> tuple[NDArray[np.bool_], tuple[float, ...]]:
        """The bins to compare by, and the scale for them."""
        if not self._is_short:
            own = np.ones(SKETCH_SIZE, bool)
            if self._common.size:
                nearest = self._common.take(self._common.searchsorted(self._minima), mode="clip")
                own = nearest != self._minima
            if np.count_nonzero(own & self.filled) >= _LEAST_OWN_BINS:
                return own, BY_TEXT
        return np.ones(SKETCH_SIZE, bool), BY_EVERYTHING


class Memory(Struct, frozen=True, dict=True):
    """Plain data, so that it is stored as it is. The newest label comes first."""

    sketches: bytes = b""  # SKETCH_SIZE rows, with a column for each label
    spam: bytes = b""
    details: bytes = b""  # a _DETAILS for each label, or nothing in the files of release 0.1
    teachers: tuple[str, ...] = ()

    @cached_property
    def _sketches(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.sketches, np.uint8).reshape(SKETCH_SIZE, len(self.spam))

    @cached_property
    def _details(self) -> NDArray[np.void]:
        return np.frombuffer(self.details or bytes(len(self.spam) * _DETAILS.itemsize), _DETAILS)

    @cached_property
    def _places_by_sender(self) -> dict[int, list[int]]:
        places: dict[int, list[int]] = {}
        for column in ("author", "domain"):
            for place, sender in enumerate(self._details[column].tolist()):
                if sender:
                    places.setdefault(sender, []).append(place)
        return places

    def nearest(self, probe: Probe) -> Match | None:
        if (found := self.compare(probe)) is None:
            return None
        places, pulls, likeness, by_sender = found
        if not pulls.any():
            return None
        likeness[pulls < pulls.max()] = -1.0
        best = int(likeness.argmax())  # of equals the first, which is the newest
        if by_sender[best] and likeness[best] < _SAME_MESSAGE:
            best = int((likeness >= likeness[best] - _AS_GOOD).argmax())
        place = int(places[best])
        details = self._details[place]
        return Match(
            float(pulls[best]),
            bool(self.spam[place]),
            int(details["number"]),
            self.teachers[place] if self.teachers else "",
            float(details["taught"]),
            bool(by_sender[best] and likeness[best] < BY_TEXT[-1]),
        )

    def compare(
        self, probe: Probe, after: int = -1, least_share: float = BY_TEXT[0]
    ) -> tuple[Places, Floats, Floats, NDArray[np.bool_]] | None:
        """Of the labels past place `after` that come close: their places, pulls and likeness, and
        whether the sender alone makes them act. None if there are none.
        """
        agree = self._sketches[:, after + 1 :] == probe.column
        # Bytes are summed several times as fast as wider numbers, and half of the bins fit in one.
        halves = agree.view(np.uint8).reshape(2, SKETCH_SIZE // 2, -1).sum(axis=1, dtype=np.uint8)
        is_close = np.add(*halves, dtype=np.uint16) > least_share * probe.size
        for sender in (probe.author, probe.domain) if probe.author else ():
            same = self._places_by_sender.get(sender, ())
            is_close[[place - after - 1 for place in same if place > after]] = True
        (close,) = is_close.nonzero()
        if not close.size:
            return None
        places = close + after + 1
        telling, scale = probe.telling
        either = (self._sketches[:, places] != 0) | probe.filled[:, None]
        likeness = agree[:, close][telling].sum(axis=0) / np.maximum(either[telling].sum(axis=0), 1)
        pulls = np.interp(likeness, scale, PULLS)
        if pulls.any():
            pulls *= self._opens_alike(probe, places) | (likeness >= _SAME_MESSAGE)
        by_sender = self._same_kind_and_sender(probe, places, likeness)
        pulls[by_sender] = FULL_PULL
        return places, pulls, likeness, by_sender

    def _opens_alike(self, probe: Probe, places: Places) -> NDArray[np.bool_]:
        """Messages that share neither their Subject nor their start only share a footer."""
        theirs = self._details["opening"][places]
        shared, either = (
            np.bitwise_count(bits).sum(axis=2)
            for bits in (theirs & probe.opening, theirs | probe.opening)
        )
        is_alike: NDArray[np.bool_] = (shared > either * (0.4, 0.2)).any(axis=1)
        return is_alike | ~theirs.any(axis=(1, 2))

    def _same_kind_and_sender(
        self, probe: Probe, places: Places, likeness: Floats
    ) -> NDArray[np.bool_]:
        """A rescue covers all of a sender's mail. A report covers only mail of the same kind."""
        if not probe.author:
            return np.zeros(len(places), bool)
        details = self._details[places]
        same_sender = details["author"] == probe.author
        if probe.domain:
            same_sender |= details["domain"] == probe.domain
        same_kind = details["is_newsletter"] == probe.is_newsletter
        if not probe.is_newsletter:
            same_kind &= likeness >= BY_TEXT[0]
        covered: NDArray[np.bool_] = same_sender & (
            same_kind | ~np.frombuffer(self.spam, bool)[places]
        )
        return covered


def remember(labels: Sequence[Taught]) -> Memory:
    """`labels` come newest first."""
    minima = np.frombuffer(b"".join([label.traits.minima for label in labels]), np.uint32)
    details = np.zeros(len(labels), _DETAILS)
    details["number"] = [label.number for label in labels]
    details["taught"] = [label.taught for label in labels]
    details["author"] = [label.covers_author and _hash(label.traits.author) for label in labels]
    details["domain"] = [label.covers_domain and _domain_hash(label.traits) for label in labels]
    openings = np.frombuffer(b"".join([label.traits.opening for label in labels]), "<u8")
    details["opening"] = openings.reshape(details["opening"].shape)
    details["is_newsletter"] = [label.traits.is_newsletter for label in labels]
    return Memory(
        traits.sketch(minima).reshape(-1, SKETCH_SIZE).T.tobytes(),
        bytes(label.spam for label in labels),
        details.tobytes(),
        tuple(label.teachers for label in labels),
    )


def _domain_hash(known: Traits) -> int:
    return _hash(registered_domain(known.author.rpartition("@")[2]))


def _hash(name: str) -> int:
    """Never 0, and small enough for numpy to take it for a signed number."""
    return int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=7).digest()) + 1
