import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from spamfilterd.evaluation.metrics import confusion, missed_at, ranking_error


def test_ranking_error_agrees_with_scikit_learn_on_tied_scores():
    random = np.random.default_rng(0)
    ham, spam = random.integers(0, 10, 300) * 1.0, random.integers(5, 15, 100) * 1.0
    area = roc_auc_score([0] * 300 + [1] * 100, [*ham, *spam])
    assert ranking_error(ham, spam) == pytest.approx(100 * (1 - area))


def test_ties_count_against_the_filter():
    ham, spam = np.arange(100.0), np.array([98.0, 98.5, 99.0, 120.0])
    assert (missed_at(ham, spam, 0.001), missed_at(ham, spam, 0.01)) == (3, 1)


def test_the_threshold_itself_is_spam():
    counts = confusion(np.array([1.0, 5.0]), np.array([4.9, 5.0, 9.0]), 5)
    assert (counts, counts.cost, counts.accuracy) == ((1, 1, 1, 2), 11, 0.6)
