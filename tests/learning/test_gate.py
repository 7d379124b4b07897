from spamfilterd.learning import gate
from spamfilterd.learning.influence import Label, counted, obstacle, refit_due
from spamfilterd.settings.learning import LearningSettings

SETTINGS = LearningSettings(trusted_users=("Postmaster",))


def labels(*teachers, bulk=False):
    """A label per teacher, alternately ham and spam, a second apart."""
    return [
        Label(number, str(number), number % 2 == 0, teacher, bulk, number, -number, 1)
        for number, teacher in enumerate(teachers, 1)
    ]


def judged(given, fitted_through, active_errs, candidate_errs):
    def score(tried):
        def points(label, errs):
            return 10.0 * (label.spam != (label.id in errs))

        return [(one, points(one, active_errs), points(one, candidate_errs)) for one in tried]

    return gate.judge(given, gate.hold_out(given, fitted_through), fitted_through, score)


def test_the_newest_unseen_labels_of_each_class_are_held_out():
    assert sorted(one.id for one in gate.hold_out(labels(*[""] * 40), 24)) == [37, 38, 39, 40]
    by_date = gate.hold_out(labels(*[""] * 40, bulk=True), 24)
    assert sorted(one.id for one in by_date) == [25, 26, 27, 28]


def test_a_little_worse_passes_and_clearly_worse_does_not():
    given = labels(*[""] * 200)
    assert judged(given, 0, (), (199, 200)).passed
    refused = judged(given, 0, (), (195, 197, 199))
    assert not refused.passed and refused.candidate.false_positives == 3
    assert not judged(given, 0, (), range(152, 201, 2)).passed
    assert judged(given, 0, range(152, 201, 2), (199,)).passed


def test_new_labels_cannot_vouch_for_unlearning_the_old():
    judgement = judged(labels(*[""] * 200), 100, range(101, 201), range(1, 60))
    assert not judgement.passed and "had learnt" in judgement.reason


def test_users_may_contradict_the_model_throughout_but_an_import_may_not():
    assert judged(labels(*[""] * 80), 0, range(81), ()).passed
    assert not judged(labels(*[""] * 80, bulk=True), 0, range(81), ()).passed


def test_a_named_user_has_the_cap_or_a_tenth_of_a_class():
    def share(others):
        given = labels(*[""] * others, *["mallory"] * 3000)
        return sum(one.teacher == "mallory" for one in counted(given, SETTINGS))

    assert (share(100), share(9900)) == (100, 1000)
    assert len(counted(labels(*["postmaster"] * 300), SETTINGS)) == 300


def test_a_refit_needs_both_classes_and_more_than_one_untrusted_voice():
    assert "each class" in obstacle([one for one in labels(*[""] * 500) if one.spam], SETTINGS)
    assert "mallory" in obstacle(labels(*["mallory"] * 30, *["alice"] * 10), SETTINGS)
    assert not obstacle(labels(*["postmaster"] * 30), SETTINGS)


def test_a_refit_falls_due_by_count_or_by_age():
    given = labels(*[""] * 1000)
    assert refit_due(given, 800, SETTINGS, now=1000)
    assert not refit_due(given, 801, SETTINGS, now=1000)
    assert refit_due(given, 980, SETTINGS, now=90_000)
    assert not refit_due(given, 981, SETTINGS, now=90_000)
