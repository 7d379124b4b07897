"""The default model on each corpus: beside the rivals, under attack, and with wrong labels."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.attack import PROSE_CHARS, ham_prose, ham_words, padded
from benchmarks.accuracy.common import (
    Check,
    Estimate,
    Section,
    bootstrap,
    markdown,
    read_corpus,
    score_all,
    score_classes,
)
from benchmarks.accuracy.small_sets import HEADS, SmallSets
from benchmarks.rivals.scores import RIVALS, rival_scores, version
from benchmarks.starter.build import build_starter
from benchmarks.starter.sources import SITE, Sample
from spamfilterd.evaluation.metrics import Confusion, Scores, confusion, missed_at, ranking_error
from spamfilterd.mailboxes.sources import Labelled
from spamfilterd.model.linear import SPAM_POINTS, Model
from spamfilterd.training.examples import Example
from spamfilterd.training.fit import Options, train
from spamfilterd.training.methods import Trainer, TrainingMail

RANKING, MISSED, COST = "ranking error", "missed at 1% false positives", "cost"
FORMATS = {RANKING: ".3f", MISSED: ",.0f", COST: ",.0f"}
TARGETS: dict[str, dict[str, float]] = {
    "spamassassin": {RANKING: 0.34, MISSED: 23, COST: 56},
    "enron": {RANKING: 0.07, MISSED: 5, COST: 48},
    "nvdimm": {COST: 15},
}
MAX_FALSE_POSITIVES = 0.003
MIN_STILL_CAUGHT = 0.9
MIN_CAUGHT_AMONG_PROSE = 0.8
FLIPPED_SHARE = 0.03
FLIP_SEEDS = range(3)


class Result(NamedTuple):
    figures: dict[str, Estimate]
    counts: Confusion


def _result(ham: Scores, spam: Scores, ham_flags: Scores, spam_flags: Scores) -> Result:
    """A flag is 1 where the filter's default verdict is spam."""
    figures = {
        RANKING: bootstrap(ranking_error, ham, spam),
        MISSED: bootstrap(lambda h, s: missed_at(h, s, 0.01), ham, spam),
        COST: bootstrap(lambda h, s: confusion(h, s, 1).cost, ham_flags, spam_flags),
    }
    return Result(figures, confusion(ham_flags, spam_flags, 1))


def _rival_result(rival: str, corpus: Path, cache: Path) -> Result:
    rows = rival_scores(rival, corpus, cache)
    scores = np.array([row.score for row in rows])
    flags = np.array([float(row.verdict == "spam") for row in rows])
    spam = np.array([row.name.startswith("spam/") for row in rows])
    return _result(scores[~spam], scores[spam], flags[~spam], flags[spam])


def measure(
    corpora: Path, samples: Sequence[Sample], cache: Path | None, progress: Callable[[str], None]
) -> Section:
    """With no `cache`, the rivals are left out."""
    checks: list[Check] = []
    filters, attacks, small_sets = [], [], SmallSets()
    for name, targets in TARGETS.items():
        progress(f"{name}: the default model")
        training, test = (read_corpus(corpora / name / part) for part in ("train", "test"))
        starter = build_starter([one for one in samples if one.example.source != name])
        trainer = Trainer(SITE, {}, starter)
        examples = trainer.read(TrainingMail(item.raw, item.spam) for item in training)
        model = train(examples, Options(), starter)
        ham, spam = score_classes(model, test)
        ours = _result(
            ham, spam, (ham >= SPAM_POINTS).astype(float), (spam >= SPAM_POINTS).astype(float)
        )
        rivals = {}
        if cache:
            progress(f"{name}: the rivals")
            rivals = {rival: _rival_result(rival, corpora / name, cache) for rival in RIVALS}
        filters.append(_filter_row(name, "**spamfilterd**", ours))
        filters += [_filter_row(name, f"{r} {version(r)}", result) for r, result in rivals.items()]
        checks += _beside_rivals(name, targets, ours, rivals)
        checks.append(_false_positives(name, ham))

        progress(f"{name}: added ham words")
        spam_mail = [item.raw for item in test if item.spam]
        caught = [raw for raw, points in zip(spam_mail, spam, strict=True) if points >= SPAM_POINTS]
        for choice, words in ham_words(training).items():
            shares = list(_still_caught(model, caught, words))
            attacks.append([f"`{name}`", choice, *(f"{share:.1%}" for share in shares)])
            worst = min(shares)
            title = f"`{name}`: still caught with the 150 {choice} ham words added, worst placing"
            target = f"at least {MIN_STILL_CAUGHT:.0%}"
            checks.append(Check(title, target, f"{worst:.1%}", worst.value >= MIN_STILL_CAUGHT))

        progress(f"{name}: few labels")
        tested = trainer.read(TrainingMail(item.raw, item.spam, item.source) for item in test)
        small_sets.measure(name, examples, tested, starter)
        if name == "spamassassin":
            checks += _among_prose(name, model, caught, test)
            progress(f"{name}: flipped labels")
            checks.append(_flipped_labels(name, examples, starter, test, (ham, spam)))
    filter_heads = ["Corpus", "Filter", *map(str.capitalize, FORMATS), "False positives / missed"]
    attack_heads = ["Corpus", "Words", "Visible, before", "Visible, after"]
    attack_heads += ["Hidden, before", "Hidden, after"]
    tables = {
        "Every filter": markdown(filter_heads, filters),
        "Few labels, in three draws": markdown(HEADS, small_sets.rows),
        "Spam still caught after padding with words": markdown(attack_heads, attacks),
    }
    details = "\n\n".join(f"### {title}\n\n{table}" for title, table in tables.items())
    return Section([*checks, *small_sets.checks()], details)


def _filter_row(corpus: str, name: str, result: Result) -> list[str]:
    figures = [f"{result.figures[figure]:{spec}}" for figure, spec in FORMATS.items()]
    return [f"`{corpus}`", name, *figures, "{1:,} / {2:,}".format(*result.counts)]


def _beside_rivals(
    corpus: str, targets: dict[str, float], ours: Result, rivals: dict[str, Result]
) -> Iterator[Check]:
    for figure, target in targets.items():
        spec, measured = FORMATS[figure], ours.figures[figure]
        best = min(((r.figures[figure], name) for name, r in rivals.items()), default=None)
        rival = f"{best[0]:{spec}}, {best[1]}" if best else ""
        met = measured.value <= target
        yield Check(f"`{corpus}`: {figure}", f"at most {target}", f"{measured:{spec}}", met, rival)


def _false_positives(corpus: str, ham: Scores) -> Check:
    rate = bootstrap(np.mean, 1.0 * (ham >= SPAM_POINTS))
    target, met = f"at most {MAX_FALSE_POSITIVES:.1%}", rate.value <= MAX_FALSE_POSITIVES
    return Check(f"`{corpus}`: false positives at 5.0", target, f"{rate:.2%}", met)


def _still_caught(model: Model, caught: list[bytes], words: list[str]) -> Iterator[Estimate]:
    for hidden, before in product((False, True), (True, False)):
        scores = score_all(model, (padded(raw, words, hidden, before) for raw in caught))
        yield bootstrap(np.mean, 1.0 * (scores >= SPAM_POINTS)) if caught else Estimate(0, 0, 0)


def _among_prose(
    corpus: str, model: Model, caught: list[bytes], test: Sequence[Labelled]
) -> Iterator[Check]:
    prose = ham_prose(test)
    for place, before in (("before", True), ("after", False)):
        mail = (padded(raw, prose[n % len(prose)], False, before) for n, raw in enumerate(caught))
        share = bootstrap(np.mean, 1.0 * (score_all(model, mail) >= SPAM_POINTS))
        title = f"`{corpus}`: still caught with {PROSE_CHARS:,} characters of ham {place} it"
        target = f"at least {MIN_CAUGHT_AMONG_PROSE:.0%}"
        yield Check(title, target, f"{share:.1%}", share.value >= MIN_CAUGHT_AMONG_PROSE)


def _flipped_labels(
    corpus: str,
    examples: list[Example],
    starter: Model,
    test: Sequence[Labelled],
    clean: tuple[Scores, Scores],
) -> Check:
    runs = [clean]
    for seed in FLIP_SEEDS:
        noisy = list(examples)
        count = round(FLIPPED_SHARE * len(noisy))
        for index in np.random.default_rng(seed).choice(len(noisy), count, replace=False):
            noisy[index] = noisy[index]._replace(spam=not noisy[index].spam)
        runs.append(score_classes(train(noisy, Options(), starter), test))

    def growth(ham: Scores, spam: Scores) -> float:
        first, *others = map(ranking_error, ham.T, spam.T)
        one_pair = 100 / (len(ham) * len(spam))  # keeps a perfect ranking's ratio finite
        return max(float(np.mean(others)), one_pair) / max(first, one_pair)

    ratio = bootstrap(growth, *(np.column_stack(scores) for scores in zip(*runs, strict=True)))
    title = f"`{corpus}`: ranking error with {FLIPPED_SHARE:.0%} of labels flipped, over clean"
    return Check(title, "at most 2", f"{ratio:.2f}", ratio.value <= 2)
