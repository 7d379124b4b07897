"""Fitting base models from the ledger. This pulls in scikit-learn, so the learner never imports it.

The caller holds the trainer's lock. Mail is read in short transactions, and the result is stored in
one. If labels were taken back meanwhile, the work is done again, at most ATTEMPTS times. Raises
SpamfilterError.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.parallel import ordered_map
from spamfilterd.checks.site import Site
from spamfilterd.learning import gate
from spamfilterd.learning.corrections import Corrector
from spamfilterd.learning.credibility import credible
from spamfilterd.learning.describing import Describer
from spamfilterd.learning.entries import decoded_facts, read_stored
from spamfilterd.learning.influence import counted, is_trusted, obstacle
from spamfilterd.model.file import load_model, starter_path
from spamfilterd.model.linear import Model
from spamfilterd.settings.load import Settings
from spamfilterd.store import ledger, models
from spamfilterd.store.database import Database, read_state, update_state
from spamfilterd.store.ledger import Label, Selection, StoredMail
from spamfilterd.training.methods import Choices, Trainer, TrainingMail

ATTEMPTS = 3
MAX_REPORTS_SCORED = 5000
_OVERTAKEN = "labels were taken back during every attempt to fit a model: try again"


class TooFewLabels(SpamfilterError):
    """The daemon's own refit is put off until more labels have come."""


class Trained(NamedTuple):
    model: Model
    passed: bool
    live: bool
    summary: str


class Refitter:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings.learning
        self._site = Site(settings)
        self._corrector = Corrector(settings, self._site, Describer(settings, self._site))
        self._starter = load_model(starter_path())

    def refit(self, origin: str, choices: Choices | None = None) -> Trained:
        """Fit a candidate to the whole ledger, by default as the active model was, and judge it."""
        for _ in range(ATTEMPTS):
            with self._database.read() as connection:
                began = read_state(connection)
                active = models.recipe(connection, began.active)
                base = models.load(connection, began.active)
                events = ledger.events(connection)
            chosen = msgspec.json.decode(active.options) if choices is None else choices
            trainer = Trainer(self._site, chosen, self._starter)
            labels = self._labels(trainer, events)
            if origin == "refit" and (reason := obstacle(labels, self._settings)):
                with self._database.write() as connection:
                    if read_state(connection).epoch == began.epoch:
                        update_state(connection, tried_through=began.last_label)
                raise TooFewLabels(f"without the users' doubtful labels, {reason}")
            if missing := _missing_class(labels):
                raise SpamfilterError(
                    f"a model needs both classes, and the ledger has no {missing}"
                )
            seen_through = active.fitted_through if base else 0
            model, judgement = self._candidate(labels, trainer, base or self._starter, seen_through)
            with self._database.write() as connection:
                state = read_state(connection)
                if state.epoch != began.epoch:
                    continue
                number = models.add(
                    connection,
                    model,
                    origin=origin,
                    options=msgspec.json.encode(chosen).decode(),
                    fitted_through=began.last_label,
                    gate=msgspec.json.encode(judgement).decode(),
                )
                update_state(
                    connection,
                    tried_through=began.last_label,
                    passed=state.passed + judgement.passed,
                    refused=state.refused + (not judgement.passed),
                )
                if live := judgement.passed and not state.pinned:
                    models.activate(connection, number, pin=False)
            return Trained(model, judgement.passed, live, _summary(number, model, judgement, live))
        raise SpamfilterError(_OVERTAKEN)

    def rebuild(self, number: int) -> None:
        """Make sure that a model has a usable build. It passes no gate: it was judged before."""
        for _ in range(ATTEMPTS):
            with self._database.read() as connection:
                began = read_state(connection)
                recipe = models.find(connection, number)
                if not recipe or not number or models.load(connection, number):
                    return
                events = ledger.events(connection, Selection(through=recipe.fitted_through))
            if recipe.origin == "file":
                raise SpamfilterError(
                    f"model {number} came from a file that this release cannot use: "
                    "activate another, or run `spamfilter model resume`"
                )
            trainer = Trainer(self._site, msgspec.json.decode(recipe.options), self._starter)
            labels, model = self._labels(trainer, events), None
            # What the daemon would not have fitted by itself, it does not rebuild either.
            too_few = recipe.origin == "refit" and obstacle(labels, self._settings)
            if not too_few and not _missing_class(labels):
                model = self._fit(trainer, labels)
            with self._database.write() as connection:
                if read_state(connection).epoch != began.epoch:
                    continue
                if model is None:
                    models.drop(connection, number)
                else:
                    models.put_build(connection, number, model)
            return
        raise SpamfilterError(_OVERTAKEN)

    def _labels(self, trainer: Trainer, events: list[Label]) -> list[Label]:
        """Those to fit a model to."""
        labels, trusted = counted(events, self._settings), is_trusted(self._settings)
        by_trusted = [label for label in labels if trusted(label)]
        if len(by_trusted) == len(labels):
            return labels
        too_few = obstacle(by_trusted, self._settings)
        reference = self._starter if too_few else self._fit(trainer, by_trusted)

        def score(item: tuple[Label, StoredMail]) -> tuple[str, float]:
            return item[0].fingerprint, reference.score(*read_stored(self._site, item[1])).points

        # Reports that count for nobody else show best whether their teacher is out of step.
        by_users = {label.fingerprint: label for label in labels if not trusted(label)}
        reports = [label for label in events if label.newsletter and not trusted(label)]
        by_users.update((label.fingerprint, label) for label in reports[-MAX_REPORTS_SCORED:])
        points = dict(ordered_map(score, self._mail(list(by_users.values())), _size))
        return counted(credible(events, points, self._settings), self._settings)

    def _candidate(
        self, labels: list[Label], trainer: Trainer, active: Model, seen_through: int
    ) -> tuple[Model, gate.Judgement]:
        with self._database.read() as connection:
            shared = [label for label, _ in self._corrector.shared_labels(connection)]
            shared = [label for label in shared if label.id > seen_through]
            has_trend = self._corrector.trend(connection, active, shared) is not None
        whole: list[Model] = []

        def trial(held: Sequence[Label]) -> Callable[[Sequence[Label]], list[gate.Tried]]:
            unseen = {label.fingerprint for label in held}
            candidate = self._fit(trainer, [one for one in labels if one.fingerprint not in unseen])
            if not held:
                whole.append(candidate)
            with self._database.read() as connection:
                known = [label for label in shared if label.fingerprint not in unseen]
                trend = self._corrector.trend(connection, active, known)

            def score(item: tuple[Label, StoredMail]) -> gate.Tried:
                read = read_stored(self._site, item[1])
                base = active.score(*read)
                serving = base.points + (trend.shift(base.ids) if trend else 0.0)
                return gate.Tried(item[0], base.points, serving, candidate.score(*read).points)

            return lambda tried: list(ordered_map(score, self._mail(tried), _size))

        judgement = gate.judge(labels, seen_through, trial, has_trend)
        return whole[0] if whole else self._fit(trainer, labels), judgement

    def _fit(self, trainer: Trainer, labels: list[Label]) -> Model:
        return trainer.fit(
            TrainingMail(stored.raw, label.spam, label.fingerprint, decoded_facts(stored))
            for label, stored in self._mail(labels)
        )

    def _mail(self, labels: Sequence[Label]) -> Iterator[tuple[Label, StoredMail]]:
        for batch in ledger.batches(labels, 100):
            with self._database.read() as connection:
                mail = ledger.contents(connection, [label.fingerprint for label in batch])
                found = {stored.fingerprint: stored for stored in mail}
            yield from ((one, found[one.fingerprint]) for one in batch if one.fingerprint in found)


def _size(item: tuple[Label, StoredMail]) -> int:
    return len(item[1].raw)


def _missing_class(labels: list[Label]) -> str:
    present = {"spam" if label.spam else "ham" for label in labels}
    return " or ".join(sorted({"ham", "spam"} - present))


def _summary(number: int, model: Model, judgement: gate.Judgement, live: bool) -> str:
    name = f"Model {number} ({model.id})"
    if live:
        return f"{name} is live: {judgement.describe()}."
    if judgement.passed:
        return (
            f"{name} passed the gate, but the active model is pinned. "
            f"To use it: spamfilter model activate {number}"
        )
    return (
        f"{name} was refused: {judgement.describe()}. "
        f"To use it all the same: spamfilter model activate {number}"
    )
