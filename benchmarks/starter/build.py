"""From samples to a starter, and to an estimate of how it does on mail of other kinds.

The text's model is tried on each kind of mail with that kind left out. Most honest commercial text
comes without real headers, so those scores are paired with the signs of real senders of the same
class. The signs' weights and the threshold are then fitted to such pairs.
"""

import time
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.starter.sources import Sample
from spamfilterd.checks.sender.catalogue import SIGNS
from spamfilterd.model.linear import Model, ModelInfo
from spamfilterd.training.calibration import REJECT_LOG_ODDS, Thresholds, in_points
from spamfilterd.training.combining import Belief, Combination, Observations, combine
from spamfilterd.training.examples import Example
from spamfilterd.training.linear import (
    Floats,
    fit_margin,
    labels,
    margin_model,
    margins,
    statistics,
)

FOLDS = 4
HONEST_FLAGGED = 0.007  # of the commercial pairs, most of whose senders are little known
SIGN_SPREAD = 0.6  # in log-odds: how far the fit may easily move a sign from its prior
WEIGHT_OF_EVIDENCE = 60  # messages that a share of 1 counts as, since senders are few
PAIRS_PER_SHARE = 2000

# Every nth ham and spam is fitted, so that no one list or campaign outweighs the rest.
STEPS = {
    "enron": (8, 4), "nvdimm": (4, 2), "spamassassin": (2, 1), "list-usrp": (5, 1),
    "list-blinux": (3, 1), "sisimai-bounces": (4, 1), "cwl-spam": (1, 3), "promo-cbus": (3, 1),
    "promo-tokopedia": (3, 1),
}  # fmt: skip
# Sources of the same kind go to different folds, so that no fit lacks the kind altogether.
FOLD_OF = {
    "nazario-phishing": 0, "cwl-spam": 1, "glitchy-spam": 2, "campaign-letters": 3,
    "invented-spam-phishing": 2, "invented-spam-junk": 3, "invented-spam-scams": 1,
}  # fmt: skip
NEVER_LEFT_OUT = ("enron", "spamassassin", "nvdimm")

_FIRMS = ("campaign-", "german-", "tech-", "maintenance-", "shipping-")


class Kind(NamedTuple):
    """Mail of one kind: sources are named by how their names begin."""

    name: str
    spam: bool
    share: float
    texts: tuple[str, ...]
    senders: tuple[str, ...] = ()  # none: each text keeps its own sender
    is_commercial: bool = False


_TEMPLATES = ("app-", "promo-", "invented-ham-commerce")
_EVERYDAY = ("invented-ham-office", "invented-ham-everyday")
_LURES = ("invented-spam-phishing", "invented-spam-scams")
_OFFERS = ("glitchy-", "invented-spam-junk", "cwl-")
KINDS = (
    Kind("Newsletters and notices", False, 1.0, _FIRMS, is_commercial=True),
    Kind("Receipts, codes and offers", False, 3.0, _TEMPLATES, _FIRMS, is_commercial=True),
    Kind("Mailing lists", False, 0.6, ("list-",)),
    Kind("Everyday mail", False, 0.4, _EVERYDAY, ("list-",)),
    Kind("Phishing", True, 1.4, ("nazario-",)),
    Kind("Other phishing", True, 0.6, _LURES, ("nazario-",)),
    Kind("One spam campaign", True, 0.4, ("cwl-",)),
    Kind("Other spam", True, 1.6, _OFFERS, ("nvdimm", "nazario-")),
)


class Pairs(NamedTuple):
    """Each pair stands twice: as it was authenticated, and with its authentication unknown."""

    seen: Observations
    kinds: NDArray[np.str_]
    is_checked: NDArray[np.bool_]
    sender_folds: NDArray[np.int64]


def build_starter(samples: Sequence[Sample]) -> Model:
    pairs = make_pairs(samples)
    combination = _combine(pairs.seen)
    threshold = _threshold(combination.log_odds(pairs.seen.texts, pairs.seen.signs), pairs)

    fitted = _thinned([sample.example for sample in samples])
    text = _fit_text(fitted)
    slope, spam = combination.texts[0], labels(fitted)
    model = margin_model(
        slope * text.table[:, 0],
        text.table[:, 1],
        slope * text.scaling.bias + combination.bias,
        text.scaling.passage_share,
        combination.signs,
    )
    info = ModelInfo("nbsvm", time.time(), int((~spam).sum()), int(spam.sum()))
    return in_points(
        model, Thresholds(threshold, threshold + REJECT_LOG_ODDS), info, is_unproven=True
    )


def flagged_when_left_out(pairs: Pairs) -> NDArray[np.bool_]:
    """Each pair's verdict, with its sender left out of the signs' weights and of the threshold."""
    seen, flagged = pairs.seen, np.zeros(len(pairs.kinds), bool)
    for fold in range(FOLDS):
        left_out = pairs.sender_folds == fold
        combination = _combine(seen._replace(weights=seen.weights * ~left_out))
        log_odds = combination.log_odds(seen.texts, seen.signs)
        threshold = _threshold(log_odds, pairs, ~left_out)
        flagged[left_out] = log_odds[left_out] >= threshold
    return flagged


def make_pairs(samples: Sequence[Sample]) -> Pairs:
    examples = [sample.example for sample in samples]
    text_scores, chance = _left_out_scores(examples), np.random.default_rng(0)

    def among(sources: tuple[str, ...], spam: bool) -> list[int]:
        found = enumerate(examples)
        return [n for n, one in found if one.source.startswith(sources) and one.spam == spam]

    def draw(places: list[int], groups: list[str], share: float) -> list[int]:
        """A group's weight is the root of its size, so that no one sender sets a weight."""
        sizes = Counter(groups[place] for place in places)
        weights = np.array([sizes[groups[place]] ** -0.5 for place in places])
        return list(chance.choice(places, int(share * PAIRS_PER_SHARE), p=weights / weights.sum()))

    by_sender, by_source = [one.sender for one in samples], [one.source for one in examples]
    texts, senders, kinds = [], [], []
    for kind in KINDS:
        if not (with_text := among(kind.texts, kind.spam)):  # its sources were left out
            continue
        with_sender = among(kind.senders, kind.spam) or with_text
        drawn = draw(with_sender, by_sender, kind.share)
        senders += drawn
        texts += drawn if with_sender is with_text else draw(with_text, by_source, kind.share)
        kinds += [kind.name] * len(drawn)

    signs = [examples[n].signs for n in senders] + [samples[n].unchecked_signs for n in senders]
    weights = np.full(len(signs), WEIGHT_OF_EVIDENCE / PAIRS_PER_SHARE / 2)
    seen = Observations(text_scores[texts * 2, None], signs, labels(examples)[texts * 2], weights)
    folds = [zlib.crc32(samples[n].sender.encode()) % FOLDS for n in senders]
    return Pairs(
        seen, np.array(kinds * 2), np.repeat([True, False], len(kinds)), np.array(folds * 2)
    )


def _left_out_scores(examples: Sequence[Example]) -> Floats:
    sources = sorted({one.source for one in examples} - set(NEVER_LEFT_OUT))
    fold_of = {source: FOLD_OF.get(source, n % FOLDS) for n, source in enumerate(sources)}
    scores, fitted = np.full(len(examples), np.nan), _thinned(examples)
    for fold in range(FOLDS):
        model = _fit_text([one for one in fitted if fold_of.get(one.source) != fold])
        places = [n for n, one in enumerate(examples) if fold_of.get(one.source) == fold]
        scores[places] = margins(model, [examples[place] for place in places])
    return scores


def _thinned(examples: Sequence[Example]) -> list[Example]:
    counts: Counter[tuple[str, bool]] = Counter()
    kept = []
    for one in examples:
        if counts[one.source, one.spam] % STEPS.get(one.source, (1, 1))[one.spam] == 0:
            kept.append(one)
        counts[one.source, one.spam] += 1
    return kept


def _fit_text(examples: Sequence[Example]) -> Model:
    # Naive Bayes scales the features but adds no weights: it takes all commerce for spam.
    return fit_margin(examples, "svm", statistics(examples, "nbsvm"), svm_bias=0)


def _combine(seen: Observations) -> Combination:
    priors = {name: Belief(sign.prior, SIGN_SPREAD) for name, sign in SIGNS.items()}
    return combine(seen, [Belief(4.0, 10.0)], priors)


def _threshold(log_odds: Floats, pairs: Pairs, among: NDArray[np.bool_] | bool = True) -> float:
    """The higher of the thresholds for checked and for unchecked mail."""
    honest = np.isin(pairs.kinds, [kind.name for kind in KINDS if kind.is_commercial]) & among
    halves = (honest & pairs.is_checked, honest & ~pairs.is_checked)
    return max(float(np.quantile(log_odds[half], 1 - HONEST_FLAGGED)) for half in halves)
