import random

import pytest

from spamfilterd.engine.engine import Engine
from spamfilterd.learning.correction import USER_POINTS
from spamfilterd.mail.message import GTUBE, read_message
from tests.support.learning import UNSEEN, Site, invented, several


def flagged(scores):
    return [score >= 5 for score in scores]


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "state")
    yield site
    site.database.disconnect()


@pytest.mark.parametrize("number", range(3))
def test_one_label_carries_the_message_and_a_similar_one_across_and_back(site, number):
    message, similar = invented("spam", number), invented("spam", number, variant=1)
    others = site.scores()
    site.teach("spam", [message], "alice")
    assert min(site.scores([message, similar])) >= 5
    assert flagged(site.scores()) == flagged(others)
    site.teach("ham", [message], "alice")
    assert max(site.scores([message, similar])) < 5


def test_a_very_short_message_is_corrected_alone(site):
    short, other = b"Subject: hi\n\nok\n", b"Subject: lunch\n\nat noon?\n"
    untouched = site.scores([other])
    assert site.teach("spam", [short])[0].after >= 5
    assert site.scores([other]) == untouched


def test_reports_of_spam_alone_flag_no_ham(site):
    ham = site.scores(several("ham", 100))
    site.teach("spam", several("spam", 300))
    site.background_job()
    assert flagged(site.scores(several("ham", 100))) == flagged(ham)


def test_both_classes_carry_over_to_new_mail(site):
    def separation():
        scores = site.scores()
        return (sum(scores[20:]) - sum(scores[:20])) / 20

    before = separation()
    site.teach("ham", several("ham", 20))
    site.teach("spam", several("spam", 20))
    assert separation() > before + 3


def test_one_user_flips_only_verdicts_that_were_close(site):
    before = site.scores()
    site.teach("spam", several("ham", 150), "mallory")
    site.teach("ham", several("spam", 150), "mallory")
    site.background_job()
    trend, base = site.publisher.last.published.correction.trend, site.publisher.last.base
    moved = [abs(trend.shift(base.score(read_message(raw)).ids)) for raw in UNSEEN]
    assert 0 < max(moved) <= USER_POINTS
    for old, new in zip(before, site.scores(), strict=True):
        assert (old >= 5) == (new >= 5) or abs(old - 5) <= USER_POINTS
    assert site.publisher.last.corrections == 2 * site.settings.learning.user_cap


def test_a_correction_never_raises_the_points_that_reject(site):
    (before,) = site.scored(UNSEEN[:1])
    site.teach("spam", UNSEEN[:1])
    (after,) = site.scored(UNSEEN[:1])
    assert after.score > after.firm_score == before.score
    assert "LEARNT_SPAM" in after.tests
    site.teach("ham", UNSEEN[:1])
    (after,) = site.scored(UNSEEN[:1])
    assert after.score == after.firm_score < before.score


def test_gtube_is_not_corrected_and_explanations_add_up(site):
    site.teach("ham", UNSEEN[:1])
    assert site.scores([UNSEEN[0] + GTUBE.encode()]) == [1000]
    engine, message = Engine(site.settings), read_message(UNSEEN[0])
    evidence = engine.assess_stored(message, detailed=True).evidence
    assert [piece.kind for piece in evidence].count("correction") == 1
    assert sum(item.points for item in evidence) == pytest.approx(
        engine.assess_stored(message).score
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_result_depends_on_the_standing_labels_alone(site, seed):
    chance = random.Random(seed)
    mail = several("ham", 12) + several("spam", 12)
    for _ in range(50):
        verb = chance.choice(["ham", "spam", "spam", "ham", "forget"])
        site.teach(verb, [chance.choice(mail)], chance.choice([None, "alice", "bob"]))
    restarted = Site(site.settings.state_dir)
    assert restarted.publisher.sync().published == site.publisher.last.published
    restarted.database.disconnect()
