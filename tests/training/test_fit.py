import numpy as np
import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.shipped import shipped_file
from spamfilterd.evaluation.held_out import describe_training
from spamfilterd.features.hashed import HashedFeatures
from spamfilterd.mail.message import read_message
from spamfilterd.model.file import load_model, starter_path
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.training import folds, linear
from spamfilterd.training.calibration import choose_thresholds
from spamfilterd.training.examples import make_example
from spamfilterd.training.fit import Options, train
from tests.support.labelled_mail import invented


def examples(numbers):
    return [
        make_example("", read_message(invented(n, spam)), spam)
        for n in numbers
        for spam in (False, True)
    ]


TRAINING, LATER = examples(range(80)), examples(range(100, 140))


def errors(model):
    return int(((linear.margins(model, LATER) >= SPAM_POINTS) != linear.labels(LATER)).sum())


def test_an_example_keeps_the_messages_ids():
    raw = invented(1, True)
    assert np.array_equal(
        make_example("", read_message(raw), True).ids, HashedFeatures().ids(read_message(raw))
    )


@pytest.mark.parametrize("algorithm", linear.NB_SHARE)
def test_each_algorithm_learns_and_repeats_itself(algorithm):
    model = train(TRAINING, Options(algorithm))
    assert errors(model) == 0
    assert train(TRAINING, Options(algorithm)).id == model.id


def test_a_large_set_is_fitted_on_its_hardest_part(monkeypatch):
    monkeypatch.setattr(linear, "FIRST_ROUND_EXAMPLES", 20)
    assert errors(train(TRAINING, Options())) == 0


def test_a_missing_class_is_named():
    with pytest.raises(SpamfilterError, match="no spam"):
        train(TRAINING[::2], Options())


def test_the_order_of_the_mail_does_not_matter():
    assert train(TRAINING[::-1], Options()).id == train(TRAINING, Options()).id


def test_labels_move_a_sign_but_never_to_the_other_side():
    def with_sign(name, on_spam):
        # With the same text in both classes, the sign is all that there is to learn.
        return [
            one._replace(spam=spam, signs=(name,) if spam == on_spam else ())
            for one in TRAINING
            for spam in (False, True)
        ]

    starter, name = load_model(starter_path()), "LINK_SHORTENED"
    agreeing = train(with_sign(name, on_spam=True), Options(), starter)
    contrary = train(with_sign(name, on_spam=False), Options(), starter)
    assert agreeing.sign_points[name] > starter.sign_points[name]
    assert name not in contrary.sign_points
    assert agreeing.sign_points["PROTECTED_NAME"] == pytest.approx(
        starter.sign_points["PROTECTED_NAME"]
    )


def test_the_body_alone_takes_nothing_from_the_starter():
    options = Options(body_only=True)
    model = train(TRAINING, options, load_model(starter_path()))
    assert model.id == train(TRAINING, options).id and not model.sign_points


def test_a_model_may_reach_the_reject_score_once_enough_ham_was_tried():
    assert train(TRAINING, Options()).scaling.is_unproven
    assert not train(examples(range(1700)), Options()).scaling.is_unproven


def test_a_prior_is_improved_on():
    starter = load_model(starter_path())
    model, spam = train(TRAINING[:40], Options(), starter), linear.labels(LATER)
    ours, theirs = (linear.margins(one, LATER) for one in (model, starter))
    assert errors(model) == 0
    assert ours[spam].min() - ours[~spam].max() > theirs[spam].min() - theirs[~spam].max()


@pytest.mark.parametrize("count", [1, 15])
def test_identical_mail_in_both_classes_gives_a_model_that_flags_nothing(count):
    raw = b"Subject: same\n\nsame"
    model = train(
        [make_example("", read_message(raw), spam) for spam in (False, True)] * count, Options()
    )
    assert model.score(read_message(raw)).points < SPAM_POINTS


def test_with_little_ham_the_rate_is_called_an_estimate():
    text = " ".join(describe_training(train(TRAINING, Options()).info))
    assert "80 ham and 80 spam, in four folds" in text
    assert "0.1% is an estimate" in text
    assert "at most 3.68%" in text  # 1 - 0.05 ** (1 / 80)


def test_held_out_mail_is_later_than_what_was_fitted():
    shuffled = TRAINING[::-1]
    dates = np.array([example.date for example in shuffled])
    for fitted, held in folds.later_mail(shuffled):
        assert dates[fitted].max() < dates[held].min()


def test_near_duplicates_stay_in_one_fold():
    chance = np.random.default_rng(0)
    mail = []
    for number in range(20):
        text = ", ".join("".join(chance.choice(list("abcdefgh"), 6)) for _ in range(200))
        for name in ("one", "two", "three"):
            mail.append(
                make_example("", read_message(f"\nDear {name} {text}".encode()), number % 2 == 0)
            )
    assert not folds.are_dated(mail)
    for _, held in folds.other_mail(mail):
        assert set(held.reshape(20, 3).sum(axis=1)) == {0, 3}


@pytest.mark.parametrize("budget", [0.001, 0.01])
def test_the_threshold_meets_the_budget_on_more_mail_of_the_kind(budget):
    chance = np.random.default_rng(0)
    ham, spam = chance.normal(-5, 4, 406_000), chance.normal(14, 4, 2000)
    thresholds = choose_thresholds(ham[:6000], spam, budget)
    assert 0.3 * budget < (ham[6000:] >= thresholds.spam).mean() < 1.5 * budget
    assert (ham[6000:] >= thresholds.reject).mean() < budget / 20


def test_spam_in_the_ham_folder_does_not_set_the_threshold():
    chance = np.random.default_rng(0)
    ham, spam = chance.normal(-10, 3, 4000), chance.normal(10, 2, 2060)
    threshold = choose_thresholds(np.concatenate([ham, spam[:60]]), spam[60:], 0.001).spam
    assert (spam >= threshold).mean() > 0.8


@pytest.mark.parametrize(("ham", "spam"), [(1, 1), (3, 5), (80, 2), (80, 9), (4, 80)])
def test_with_too_few_of_a_class_the_starter_s_verdicts_stand(ham, spam):
    def texts(name):
        lines = shipped_file(f"invented/{name}.txt").read_text("utf-8").splitlines()[:150]
        raws = ("Subject: {}\n\n{}".format(*line.split(" | ")).encode() for line in lines)
        return [make_example("", read_message(raw), name.startswith("spam")) for raw in raws]

    starter, others = load_model(starter_path()), texts("spam-phishing") + texts("ham-commerce")
    given = TRAINING[0::2][:ham] + TRAINING[1::2][:spam]
    model = train(given, Options(), starter)
    before, after = (linear.margins(one, others) >= SPAM_POINTS for one in (starter, model))
    assert before.sum() > 50 and (before != after).mean() < 0.05
    assert np.array_equal(linear.margins(model, given) >= SPAM_POINTS, linear.labels(given))
