"""The corrections that count for everybody, fitted anew after every label.

They come from the trusted teachers' labels and from those on which enough users agree. The result
depends on the base model and the ledger alone, not on the way they came about, so undoing a label
is exact: only what was read from messages is cached. Raises StoreError.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from sqlalchemy import Connection

from spamfilterd.checks.site import Site
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.learning import trend
from spamfilterd.learning.agreement import Agreement, quorum
from spamfilterd.learning.describing import Describer
from spamfilterd.learning.entries import read_stored
from spamfilterd.learning.influence import trusted_teachers, without_matters_of_taste
from spamfilterd.learning.swapping import looks_swapped
from spamfilterd.learning.trend import Sample, TrendFitter
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import read_message
from spamfilterd.model.correction import Correction, Trend
from spamfilterd.model.linear import Model
from spamfilterd.model.memory import Taught, remember
from spamfilterd.model.traits import Hashes, text_hashes
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, recent
from spamfilterd.store.ledger import Label

MAX_LABELS = 500  # in the shared memory, and in each user's own
MAX_USERS_LABELS = 1000  # among which agreement is looked for
# Text is common if it is in ham from so many domains, among the newest so many.
COMMON_DOMAINS, COMMON_FROM_HAM = 3, 300


class Tally(NamedTuple):
    acting: int  # labels that act as corrections, for somebody
    untried: int  # those that no candidate for the base model has been fitted to


def tally(connection: Connection, settings: LearningSettings, judged_through: int) -> Tally:
    """Upper bounds, since a label that was overruled counts too."""
    trusted = trusted_teachers(settings)

    def count(after: int, for_each_user: int) -> int:
        given = {name: one.labels for name, one in recent.activity(connection, after).items()}
        shared = min(sum(given.pop(name, 0) for name in trusted), MAX_LABELS)
        return shared + sum(min(labels, for_each_user) for labels in given.values())

    return Tally(count(0, MAX_LABELS), count(judged_through, 2 * settings.user_cap))


class Corrector:
    """It caches messages, so make a new one when stored ones have been replaced."""

    def __init__(self, settings: Settings, site: Site, describer: Describer) -> None:
        self._settings, self._site, self._describer = settings.learning, site, describer
        self._trusted = trusted_teachers(settings.learning)
        self._ham: dict[str, tuple[str, Hashes]] = {}  # each one's domain and text
        self._common: Hashes = np.zeros(0, np.uint32)
        self._agreement = Agreement(self._common)
        self._base: Model | None = None
        self._samples: dict[str, Sample] = {}
        self._fitter = TrendFitter()

    def fit(self, connection: Connection, base: Model, fitted_through: int) -> Correction | None:
        """The base knows the labels up to `fitted_through`."""
        shared = self.shared_labels(connection)
        if not shared and not self._common.size:
            return None
        new = [label for label, _ in shared if label.id > fitted_through]
        return Correction(
            **msgspec.structs.asdict(remember([taught for _, taught in shared])),
            trend=self.trend(connection, base, new),
            common=self._common.tobytes(),
        )

    def shared_labels(self, connection: Connection) -> list[tuple[Label, Taught]]:
        """One for each message. The trusted teachers' come first, and in each group the newest."""
        self._find_common_text(connection)
        labels = recent.by_trusted(connection, self._trusted, MAX_LABELS)
        shared = list(zip(labels, self._describer.describe(connection, labels), strict=True))
        users = recent.by_users(
            connection, self._trusted, MAX_USERS_LABELS, self._settings.user_cap
        )
        settled = recent.trusted_classes(
            connection, self._trusted, [label.fingerprint for label in users]
        )
        users = [
            label
            for label in without_matters_of_taste(users)
            if settled.get(label.fingerprint, label.spam) == label.spam
        ]
        described = self._describer.describe(connection, users)
        trusted_memory = remember([taught for _, taught in shared])
        needed = quorum(described, self._settings)
        by_number = {label.id: label for label in users}
        agreed = {
            by_number[taught.number].fingerprint: taught
            for taught in self._agreement.agreed(described, trusted_memory, needed)[::-1]
        }
        for label in labels:
            agreed.pop(label.fingerprint, None)
        newest = sorted(agreed.values(), key=lambda taught: -taught.number)
        # Either group has at least half of the room, so neither can push out the other.
        newest = newest[: max(MAX_LABELS - len(shared), MAX_LABELS // 2)]
        return shared[: MAX_LABELS - len(newest)] + [(by_number[one.number], one) for one in newest]

    def trend(self, connection: Connection, base: Model, labels: Sequence[Label]) -> Trend | None:
        """Of the newest among these labels."""
        if base is not self._base:
            self._base, self._samples, self._fitter = base, {}, TrendFitter()
        labels = sorted(labels, reverse=True)[: trend.MAX_LABELS]
        if len({label.spam for label in labels}) < 2:
            return None
        unread = [label.fingerprint for label in labels if label.fingerprint not in self._samples]
        for stored in ledger.contents(connection, unread):
            score = base.score(*read_stored(self._site, stored))
            key = stored.fingerprint
            self._samples[key] = Sample(key, False, score.ids, score.points)
        self._samples = {
            label.fingerprint: self._samples[label.fingerprint]._replace(spam=label.spam)
            for label in labels
            if label.fingerprint in self._samples  # a refit's labels may be forgotten meanwhile
        }
        samples = list(self._samples.values())
        if looks_swapped([(sample.spam, sample.points) for sample in samples]):
            return None
        return self._fitter.fit(samples)

    def _find_common_text(self, connection: Connection) -> None:
        """Only trusted ham says what is common, or a user could make a phish's text so."""
        keys = recent.trusted_ham(connection, self._trusted, COMMON_FROM_HAM)
        if set(keys) == self._ham.keys():
            return
        for stored in ledger.contents(connection, list(set(keys) - self._ham.keys())):
            message = read_message(stored.raw)
            domain = registered_domain(message.author.domain)
            self._ham[stored.fingerprint] = domain, text_hashes(HashedFeatures().ids(message))
        self._ham = {key: self._ham[key] for key in keys}
        by_domain = defaultdict(list)
        for domain, hashes in self._ham.values():
            by_domain[domain].append(hashes)
        once_each = [np.unique(np.concatenate(texts)) for texts in by_domain.values()]
        found, domains = np.unique(
            np.concatenate([self._common[:0], *once_each]), return_counts=True
        )
        self._common = found[domains >= COMMON_DOMAINS]
        self._agreement = Agreement(self._common)
