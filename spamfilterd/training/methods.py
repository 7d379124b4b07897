"""The one way from labelled mail to a model, for `train --output` and for the store alike.

This is the only place that tells the classic methods from the others. Mail is streamed and read on
every core, and only its reduced form is kept. Too little mail raises SpamfilterError.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from spamfilterd.base.parallel import ordered_map
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Site
from spamfilterd.mail.identity import fingerprint
from spamfilterd.mail.message import read_message
from spamfilterd.model.file import load_model, starter_path
from spamfilterd.model.linear import Model
from spamfilterd.training.examples import Example, make_example, refusal

# The options of `train` by their names, as the store keeps them. One that is absent is the default.
Choices = Mapping[str, Any]

HASHED = ("nbsvm", "svm", "nb")
CLASSIC = ("classic-nb", "classic-svm")
# The algorithms that each option is for.
APPLIES_TO = {
    "false_positives": HASHED,
    "body_only": (*HASHED, "classic-svm"),
    "smoothing": ("classic-nb",),
    "unseen_words": ("classic-nb",),
    "seed": CLASSIC,
}


class TrainingMail(NamedTuple):
    raw: bytes
    spam: bool
    fingerprint: str = ""  # if it is known already
    facts: Facts | None = None  # None: those that were recorded in the message


class Trainer:
    """It remembers what it has read, so a second fit to much the same mail is quicker."""

    def __init__(self, site: Site, choices: Choices, starter: Model | None = None) -> None:
        self._site, self._choices = site, choices
        self._starter = starter or load_model(starter_path())
        self._examples: dict[str, Example] = {}

    def fit(self, mail: Iterable[TrainingMail]) -> Model:
        # The imports are late, so that the readers are forked without scikit-learn.
        if (algorithm := self._choices.get("algorithm")) in CLASSIC:
            from spamfilterd.training.classic.fit import ClassicOptions, train_classic

            options = msgspec.convert(self._choices, ClassicOptions)
            return train_classic(algorithm, ((one.raw, one.spam) for one in mail), options)

        examples = self.read(mail)
        from spamfilterd.training.fit import Options, train

        return train(examples, msgspec.convert(self._choices, Options), self._starter)

    def read(self, mail: Iterable[TrainingMail]) -> list[Example]:
        """As in the ledger, copies of a message count once, under the last label given."""
        wanted: dict[str, bool] = {}

        def unread() -> Iterable[TrainingMail]:
            for one in mail:
                if one.fingerprint in self._examples:
                    wanted[one.fingerprint] = one.spam
                else:
                    yield one

        for example in filter(None, ordered_map(self._example, unread(), lambda one: len(one.raw))):
            self._examples.setdefault(example.source, example)
            wanted[example.source] = example.spam
        return [self._examples[key]._replace(spam=spam) for key, spam in wanted.items()]

    def _example(self, mail: TrainingMail) -> Example | None:
        message = read_message(mail.raw)
        if refusal(message):
            return None
        facts = self._site.stored_facts(message) if mail.facts is None else mail.facts
        key, signs = mail.fingerprint or fingerprint(mail.raw), self._site.signs(message, facts)
        return make_example(key, message, mail.spam, signs, self._choices.get("body_only", False))
