"""The two textbook methods on the corpora that their published figures come from."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.accuracy.common import (
    Check,
    Section,
    bootstrap,
    markdown,
    read_corpus,
    score_classes,
)
from spamfilterd.evaluation.metrics import Confusion, confusion, ranking_error
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.training.classic.fit import ClassicOptions, Counted, count_tokens, fit_classic

NB_COUNTS = "4,903,935; 1,284,301; 101,357"
NB_RIGHT = "986 of 1,000; 349 of 363"
SVM_ACCURACY = 0.982
SVM_SEEDS = range(5)


def measure(corpora: Path, progress: Callable[[str], None]) -> Section:
    progress("enron-classic: classic-nb")
    bayes = _bayes(corpora / "enron-classic")
    progress("spamassassin-classic: classic-svm")
    svm = _svm(corpora / "spamassassin-classic")
    return Section(bayes.checks + svm.checks, f"{bayes.details}\n\n{svm.details}")


def _counted(algorithm: str, folder: Path) -> Counted:
    return count_tokens(algorithm, ((item.raw, item.spam) for item in read_corpus(folder)))


def _bayes(corpus: Path) -> Section:
    counted, test = (
        _counted("classic-nb", corpus / "SPAM_training"),
        read_corpus(corpus / "SPAM_dev"),
    )
    checks, rows = [], []
    smoothings = "add-one", "lidstone", "absolute-discount"
    for smoothing, unseen_words in product(smoothings, ("ignore", "singletons")):
        options = ClassicOptions(smoothing, unseen_words)
        model = fit_classic("classic-nb", counted, options)
        ham, spam = score_classes(model, test)
        counts, details = confusion(ham, spam, SPAM_POINTS), model.info.details
        right = f"{counts.ham_right:,} of {len(ham):,}; {counts.spam_right:,} of {len(spam):,}"
        alpha = f", alpha {details['search']['chosen']:g}" if "search" in details else ""
        accuracy = bootstrap(lambda h, s: confusion(h, s, SPAM_POINTS).accuracy, ham, spam)
        ranking = bootstrap(ranking_error, ham, spam)
        rows.append([smoothing + alpha, unseen_words, right, f"{accuracy:.2%}", f"{ranking:.3f}"])
        if options == ClassicOptions():
            sizes = "{tokens[ham]:,}; {tokens[spam]:,}; {types:,}".format(**details)
            title = "`classic-nb` on `enron-classic`: "
            checks = [
                Check(
                    title + "ham tokens; spam tokens; types", NB_COUNTS, sizes, sizes == NB_COUNTS
                ),
                Check(title + "ham right; spam right", NB_RIGHT, right, right == NB_RIGHT),
            ]
    heads = ["`--smoothing`", "`--unseen-words`", "Ham; spam right", "Accuracy", "Ranking error"]
    return Section(checks, f"### `classic-nb` on `enron-classic`\n\n{markdown(heads, rows)}")


def _svm(corpus: Path) -> Section:
    counted = _counted("classic-svm", corpus)
    rows, accuracies = [], []
    for seed in SVM_SEEDS:
        details = fit_classic("classic-svm", counted, ClassicOptions(seed=seed)).info.details
        counts = Confusion(*(details["classic_held_out"][name] for name in Confusion._fields))
        accuracies.append(counts.accuracy)
        mistakes = f"{counts.false_positives} / {counts.missed}"
        rows.append(
            [str(seed), f"{details['search']['chosen']:g}", mistakes, f"{counts.accuracy:.2%}"]
        )
    mean = bootstrap(np.mean, np.array(accuracies))
    title = "`classic-svm` on `spamassassin-classic`: mean test accuracy, seeds 0-4"
    check = Check(title, f"at least {SVM_ACCURACY:.1%}", f"{mean:.2%}", mean.value >= SVM_ACCURACY)
    table = markdown(["`--seed`", "C", "False positives / missed", "Test accuracy"], rows)
    return Section([check], f"### `classic-svm` on `spamassassin-classic`\n\n{table}")
