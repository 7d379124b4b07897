"""A memory of taught messages, and the one among them that a new message is most like.

Only that one acts, so many faint likenesses never add up to a verdict. The work is one pass over
the openings, and a comparison of sketches for the few that come close. Nothing is raised.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamfilterd.model.probe import NO_SENDER, Probe, sender_hashes
from spamfilterd.model.traits import OPENING_BYTES, SKETCH_SIZE, Hashes, Traits, sketch

# How strongly a label acts: not at all, halfway to the threshold, or fully.
NO_PULL, HALF_PULL, FULL_PULL = PULLS = (0.0, 1.0, 2.0)
# The shares of features in common at which it does so.
BY_TEXT = (0.12, 0.3, 0.5)
BY_EVERYTHING = (0.7, 0.75, 0.9)  # for a message with little text of its own
# Two messages open alike if they share more than so much of their Subjects, or of their starts.
SAME_SUBJECT, SAME_START = 0.4, 0.2

_SAME_MESSAGE = 0.95
_AS_GOOD = 0.15  # among one sender's labels, the newest wins unless another is this much closer
# For two sets, shared / either > x is the same as shared > x / (1 + x) * (their sizes' sum).
_OF_BOTH_SIZES = np.array([[x / (1 + x)] for x in (SAME_SUBJECT, SAME_START)], np.float32)
_DETAILS = np.dtype([("number", "<i8"), ("taught", "<f8"), ("is_newsletter", "?")])

Floats = NDArray[np.float64]
Places = NDArray[np.intp]
Flags = NDArray[np.bool_]


class Taught(NamedTuple):
    """A label on its way into a memory."""

    number: int
    spam: bool
    teachers: str  # for people to read
    taught: float
    traits: Traits
    covers_author: bool = False  # whether it acts on other proven mail from the same address
    covers_domain: bool = False  # or even from the same domain

    def probe(self, common: Hashes) -> Probe:
        known = self.traits
        return Probe(
            known.opening,
            known.author,
            common,
            min_hashes=lambda: (np.frombuffer(known.minima, np.uint32), known.is_short),
            is_proven=lambda: self.covers_author,
            is_newsletter=lambda: known.is_newsletter,
        )


class Match(NamedTuple):
    pull: float
    spam: bool
    number: int
    teachers: str
    taught: float
    by_sender: bool


class Comparison(NamedTuple):
    """An entry for each label that comes close."""

    places: Places
    pulls: Floats
    likeness: Floats
    by_sender: Flags  # whether it acts because of who sent the message


class Memory(Struct, frozen=True, dict=True):
    """Plain data, so that it is stored as it is. The newest label comes first.

    The published files of release 0.1 have only the first two fields.
    """

    sketches: bytes = b""  # SKETCH_SIZE rows, with a column for each label
    spam: bytes = b""
    openings: bytes = b""  # rows of 64 bits, with a column for each label
    senders: bytes = b""  # for each label, the hashes of the address and domain that it covers
    details: bytes = b""  # a _DETAILS for each label
    teachers: tuple[str, ...] = ()

    @cached_property
    def _openings(self) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
        """Their bits, and their part of what a like opening must share with them."""
        packed = self.openings or bytes(2 * OPENING_BYTES * len(self.spam))
        bits = np.frombuffer(packed, "<u8").reshape(2, OPENING_BYTES // 8, len(self.spam))
        sizes = np.bitwise_count(bits).sum(axis=1, dtype=np.uint8)
        needed = sizes * _OF_BOTH_SIZES
        needed[:, ~sizes.any(axis=0)] = -np.inf  # one without words is known by its sketch alone
        return bits, needed

    @cached_property
    def _details(self) -> NDArray[np.void]:
        return np.frombuffer(self.details or bytes(len(self.spam) * _DETAILS.itemsize), _DETAILS)

    def nearest(self, probe: Probe) -> Match | None:
        found = self.compare(probe)
        if found is None or not (strongest := found.pulls.max()):
            return None
        likeness = np.where(found.pulls < strongest, -1.0, found.likeness)
        best = int(likeness.argmax())  # of equals the first, which is the newest
        if found.by_sender[best] and likeness[best] < _SAME_MESSAGE:
            best = int((likeness >= likeness[best] - _AS_GOOD).argmax())
        place = int(found.places[best])
        number, taught, _ = self._details[place].item()
        teachers = self.teachers[place] if self.teachers else ""
        by_sender = bool(found.by_sender[best] and likeness[best] < BY_TEXT[-1])
        return Match(float(strongest), bool(self.spam[place]), number, teachers, taught, by_sender)

    def compare(self, probe: Probe, after: int = -1) -> Comparison | None:
        """With the labels past place `after`. None if none comes close."""
        opens_alike, same_sender = self._opens_alike(probe), self._same_sender(probe)
        is_close = opens_alike if same_sender is None else opens_alike | same_sender
        (places,) = is_close[after + 1 :].nonzero()
        if not places.size:
            return None
        places += after + 1
        bins, ours, is_telling = probe.text
        sketches = np.frombuffer(self.sketches, np.uint8).reshape(SKETCH_SIZE, -1)
        theirs = sketches.take(places, axis=1).take(bins, axis=0)
        # Bins that are empty on both sides say nothing.
        both_empty = ((theirs | ours) == 0).sum(axis=0)
        likeness = ((theirs == ours).sum(axis=0) - both_empty) / np.maximum(
            len(bins) - both_empty, 1
        )
        pulls = np.interp(likeness, BY_TEXT if is_telling else BY_EVERYTHING, PULLS)
        by_sender = np.zeros(len(places), bool)
        if same_sender is not None:
            by_sender = same_sender[places] & self._covers_kind(probe, places, likeness)
            pulls = np.where(by_sender, FULL_PULL, pulls * opens_alike[places])
        return Comparison(places, pulls, likeness, by_sender)

    def _opens_alike(self, probe: Probe) -> Flags:
        """Messages that share neither their Subject nor their start only share a footer."""
        bits, needed = self._openings
        shared = np.add.reduce(np.bitwise_count(bits & probe.opening), axis=1, dtype=np.uint8)
        subject, start = shared - needed > probe.opening_sizes * _OF_BOTH_SIZES
        either: Flags = subject | start
        return either

    def _same_sender(self, probe: Probe) -> Flags | None:
        if not any(sender in self.senders for sender in probe.senders) or not probe.is_proven():
            return None
        theirs = np.frombuffer(self.senders, "<u8").reshape(-1, 2)
        author, domain = (theirs == np.frombuffer(b"".join(probe.senders), "<u8")).T
        either: Flags = author | domain
        return either

    def _covers_kind(self, probe: Probe, places: Places, likeness: Floats) -> Flags:
        """A rescue covers all of a sender's mail. A report covers only mail of the same kind."""
        is_newsletter = probe.is_newsletter()
        same_kind = self._details["is_newsletter"][places] == is_newsletter
        if not is_newsletter:
            same_kind &= likeness >= BY_TEXT[0]
        covered: Flags = same_kind | ~np.frombuffer(self.spam, bool)[places]
        return covered


def remember(labels: Sequence[Taught]) -> Memory:
    """`labels` come newest first."""
    minima = np.frombuffer(b"".join([label.traits.minima for label in labels]), np.uint32)
    openings = np.frombuffer(b"".join([label.traits.opening for label in labels]), "<u8")
    details = [(label.number, label.taught, label.traits.is_newsletter) for label in labels]
    return Memory(
        sketch(minima).reshape(-1, SKETCH_SIZE).T.tobytes(),
        bytes(label.spam for label in labels),
        openings.reshape(-1, 2 * OPENING_BYTES // 8).T.tobytes(),
        b"".join(map(_covered_senders, labels)),
        np.array(details, _DETAILS).tobytes(),
        tuple(label.teachers for label in labels),
    )


def _covered_senders(label: Taught) -> bytes:
    if not label.covers_author:
        return NO_SENDER * 2
    author, domain = sender_hashes(label.traits.author)
    return author + (domain if label.covers_domain else NO_SENDER)
