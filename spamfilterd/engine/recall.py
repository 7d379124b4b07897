"""The evidence of taught messages that a new one is like: the site's, then its recipients' own.

It has passed no gate, so it can tag or save a message but never get it held or refused. It reads
published files only, and raises nothing. The work is linear in the recipients.
"""

import time
from collections.abc import Sequence

import msgspec
import numpy as np

from spamfilterd.checks.authorship import is_author_proven
from spamfilterd.checks.facts import Facts
from spamfilterd.engine.assessment import NOTABLE_POINTS, Assessment
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.mail.message import Message
from spamfilterd.model import traits
from spamfilterd.model.evidence import Evidence
from spamfilterd.model.linear import REJECT_POINTS
from spamfilterd.model.live import ActiveModel
from spamfilterd.model.memory import PULLS, Match, Memory
from spamfilterd.model.personal import PersonalFiles
from spamfilterd.model.probe import Probe
from spamfilterd.settings.load import Settings

# A full pull ends this far past the threshold. A message that is there already moves a little.
SPAM_MARGIN, HAM_MARGIN, LEAST_PULL = 3.0, 4.0, 2.0


class Recall:
    def __init__(self, settings: Settings) -> None:
        # With a model from a file, labels change no score.
        self._files = None if settings.model else PersonalFiles(settings.state_dir)

    def applied(
        self,
        assessment: Assessment,
        active: ActiveModel,
        message: Message,
        facts: Facts,
        recipients: Sequence[str],
        threshold: float,
    ) -> Assessment:
        """`assessment` is that of the content, and `threshold` the score that tags the message."""
        shared, owned = active.correction, self._memories(recipients)
        if message.gtube or not ((shared and shared.spam) or any(owned)):
            return assessment
        probe = _probe(message, facts, assessment.hashed_ids, shared.common if shared else b"")
        if shared and shared.spam and (match := shared.nearest(probe)):
            assessment.evidence.append(_evidence(match, assessment.score, threshold))
        matches = [memory and memory.nearest(probe) for memory in owned]
        if not any(matches):
            return assessment
        points = assessment.score
        pieces = [_evidence(match, points, threshold) for match in matches if match]
        # All recipients get the same copy, so a label acts only as far as all of them agree.
        if len(pieces) == len(owned) and len({piece.points > 0 for piece in pieces}) == 1:
            assessment.evidence.append(min(pieces, key=lambda piece: abs(piece.points)))
        if any(points + piece.points < threshold for piece in pieces):
            return msgspec.structs.replace(assessment, is_wanted=True)
        return assessment

    def _memories(self, recipients: Sequence[str]) -> list[Memory | None]:
        """One for each user who gets the message, or None for a recipient who has none."""
        found: list[Memory | None] = []
        for recipient in recipients:
            found += (self._files and self._files.memories(recipient)) or [None]
        return found


def _probe(message: Message, facts: Facts, hashed_ids: bytes, common: bytes) -> Probe:
    def min_hashes() -> tuple[traits.Hashes, bool]:
        ids = np.frombuffer(hashed_ids, np.uint32) if hashed_ids else HashedFeatures().ids(message)
        return traits.min_hashes(ids)

    return Probe(
        traits.opening_bits(message),
        traits.author_of(message),
        np.frombuffer(common, np.uint32),
        min_hashes,
        is_proven=lambda: is_author_proven(message, facts),
        is_newsletter=lambda: traits.is_newsletter(message),
    )


def _evidence(match: Match, points: float, threshold: float) -> Evidence:
    side, margin = (1, SPAM_MARGIN) if match.spam else (-1, HAM_MARGIN)
    to_threshold = side * (threshold - points)
    # Some clients reject by the score alone, so agreeing with a high one must not raise it so far.
    least = min(LEAST_PULL, abs(REJECT_POINTS - points) / 2) if match.spam else LEAST_PULL
    halfway = (to_threshold if to_threshold > 0 else least) / 2
    shift = side * float(
        np.interp(match.pull, PULLS, (0, halfway, max(to_threshold + margin, least)))
    )
    kind = "spam" if match.spam else "ham"
    name = f"{'the sender of' if match.by_sender else 'like'} a message taught as {kind}"
    if match.number:
        day = time.strftime("%Y-%m-%d", time.localtime(match.taught))
        name = f"label {match.number} by {match.teachers}, {day}: {name}"
    test = f"LEARNT_{kind.upper()}" if abs(shift) >= NOTABLE_POINTS else ""
    return Evidence("correction", name, shift, test, tag_only=match.spam)
