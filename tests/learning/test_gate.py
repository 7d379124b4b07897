from spamfilterd.learning import gate
from spamfilterd.learning.credibility import credible
from spamfilterd.learning.influence import counted, obstacle, refit_due
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store.ledger import Label

SETTINGS = LearningSettings(trusted_users=("Postmaster",))


def labels(*teachers, bulk=False):
    """A label per teacher, alternately ham and spam, a second apart."""
    return [
        Label(number, str(number), number % 2 == 0, teacher, bulk, number, -number, 1)
        for number, teacher in enumerate(teachers, 1)
    ]


def judged(given, fitted_through, active_errs, candidate_errs, serving_errs=None, by=5.0):
    """Each side scores `by` points past the threshold, on the wrong side where it errs."""

    def points(label, errs):
        return 5.0 + (by if label.spam != (label.id in errs) else -by)

    sides = active_errs, active_errs if serving_errs is None else serving_errs, candidate_errs

    def score(tried):
        return [gate.Tried(one, *(points(one, errs) for errs in sides)) for one in tried]

    return gate.judge(given, fitted_through, lambda held: score, serving_errs is not None)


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
    judgement = judged(labels(*[""] * 200), 100, range(101, 201), range(1, 60), by=1.0)
    assert not judgement.passed and "had learnt" in judgement.reason


def test_the_candidate_must_match_what_is_serving_on_all_of_a_few_labels():
    given, all_spam, some_spam = labels(*[""] * 100), range(2, 101, 2), range(2, 101, 10)
    assert judged(given, 0, all_spam, some_spam).passed
    refused = judged(given, 0, all_spam, some_spam, serving_errs=())
    assert not refused.passed and "corrections" in refused.reason and refused.spam == 48
    assert not judged(given, 0, all_spam, (50,), serving_errs=()).passed
    assert judged(given, 0, all_spam, (50,), serving_errs=(52,)).passed


def test_reports_of_near_misses_pass_beside_ordinary_mail_but_swapped_classes_never():
    given, new = labels(*[""] * 200), range(121, 201)
    assert judged(given, 120, new, (), by=1.0).passed
    assert "mistakes alone" in judged(given[:80], 0, range(81), (), by=1.0).reason
    assert "from the admin" in judged(given, 120, new, ()).reason
    assert "imported" in judged(labels(*[""] * 200, bulk=True), 120, new, (), by=1.0).reason


def test_an_agreeing_label_never_takes_a_message_out_or_makes_it_new():
    given = labels(*[""] * 300, *["alice"] * 100, *["bob"] * 100)
    again = [one._replace(id=one.id + 500, teacher="bob") for one in given[:400]]
    assert counted(given + again, SETTINGS) == given


def test_the_admin_outranks_users_and_users_go_by_their_majority():
    def said(*words):
        given = [
            Label(number, "one", spam, teacher, False, 0, 0, 1)
            for number, (teacher, spam) in enumerate(words, 1)
        ]
        return [label.spam for label in counted(given, SETTINGS)]

    assert said(("", True), ("alice", False), ("bob", False)) == [True]
    assert said(("alice", False), ("bob", False), ("carol", True)) == [False]
    assert said(("alice", False), ("bob", True)) == []
    assert said(("alice", False), ("alice", True)) == [True]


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
    assert not refit_due(given[:98], 0, SETTINGS, now=90_000)


def test_only_those_who_junk_newsletters_are_doubted_for_reporting_what_looks_like_ham():
    reports = [label._replace(spam=True) for label in labels(*["alice"] * 4, *["bob"] * 4)]
    reports[:3] = [label._replace(newsletter=f"{label.id}.example") for label in reports[:3]]
    points = {label.fingerprint: -2.0 for label in reports}
    assert credible(reports, points, SETTINGS) == reports[4:]


def test_a_rescue_of_sure_spam_counts_only_if_enough_users_make_it():
    rescues = [one._replace(spam=False, fingerprint="1") for one in labels("ann", "bob", "carol")]
    assert credible(rescues[:2], {"1": 9.0}, SETTINGS) == []
    assert credible(rescues[:2], {"1": 6.0}, SETTINGS) == rescues[:2]
    assert credible(rescues, {"1": 9.0}, SETTINGS) == rescues
