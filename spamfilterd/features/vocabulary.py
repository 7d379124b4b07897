"""Feature ids from a true vocabulary, for the classic methods."""

from itertools import repeat

import numpy as np

from spamfilterd.features.hashed import Extract, Ids
from spamfilterd.features.passages import NO_PASSAGES
from spamfilterd.mail.message import Message

UNSEEN = "(words not seen in training)"


class VocabularyFeatures:
    """Word counts for `classic-nb`, a set of stems for `classic-svm`. The last id is UNSEEN."""

    kinds = ("word",)

    def __init__(self, name: str, vocabulary: list[str]) -> None:
        from spamfilterd.features import classic  # nltk is large, and only these models need it

        self.name, self.vocabulary = name, vocabulary
        self.group_starts = np.array([0, len(vocabulary) + 1], np.uint32)
        self._counts = name == "classic-nb"
        self._tokenize = classic.wordpunct_tokens if self._counts else classic.stem_tokens
        self._index = {word: slot for slot, word in enumerate(vocabulary)}

    def ids(self, message: Message) -> Ids:
        slots = map(self._index.get, self._tokenize(message.raw), repeat(len(self.vocabulary)))
        ids = np.fromiter(slots, np.uint32)
        return np.sort(ids) if self._counts else np.unique(ids)

    def extract(self, message: Message) -> Extract:
        return Extract(self.ids(message), NO_PASSAGES)

    def names(self, message: Message) -> dict[int, str]:
        words = [*self.vocabulary, UNSEEN]
        return {slot: words[slot] for slot in self.ids(message).tolist()}
