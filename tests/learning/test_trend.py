"""The trend's two guards, on messages that are only a set of ids and a base score."""

import numpy as np

from spamfilterd.learning.trend import Sample, TrendFitter

HAM_IDS, SPAM_IDS, SHARED_IDS = (np.arange(start, start + 100) for start in (0, 100, 200))
# A tenth of its own features are those of the spam.
SLIGHTLY_SPAMMY = np.concatenate([SPAM_IDS[:10], SHARED_IDS, np.arange(900, 990)])


def fit(ham_points, spam_points, count=20):
    samples = [
        Sample(f"{spam}{number}", spam, np.concatenate([ids, SHARED_IDS]), points)
        for spam, ids, points in ((False, HAM_IDS, ham_points), (True, SPAM_IDS, spam_points))
        for number in range(count)
    ]
    return TrendFitter().fit(samples)


def test_a_slight_rise_counts_only_where_the_base_misses_the_spam():
    missing, catching = fit(0.0, 3.0), fit(0.0, 6.0)
    assert missing.shift(SLIGHTLY_SPAMMY) > 1 and catching.shift(SLIGHTLY_SPAMMY) == 0
    assert missing.shift(np.concatenate([SPAM_IDS[:3], SHARED_IDS, np.arange(900, 997)])) == 0
    assert catching.shift(SPAM_IDS) > 10


def test_a_fall_counts_only_where_ham_is_at_risk():
    assert fit(0.0, 3.0).shift(HAM_IDS) == 0
    assert fit(4.0, 3.0).shift(HAM_IDS) < -10


def test_features_that_all_mail_has_count_for_nothing_and_two_labels_for_two_points():
    assert abs(fit(4.0, 3.0).shift(SHARED_IDS)) < 0.1
    assert fit(0.0, 3.0, count=1).shift(SPAM_IDS) == 2
