import random
import shutil
from pathlib import Path

import pytest

from spamfilterd.engine.engine import Engine
from spamfilterd.mail.message import GTUBE, read_message
from tests.support.learning import UNSEEN, Site, invented, several


def flagged(scores):
    return [score >= 5 for score in scores]


@pytest.mark.parametrize("number", range(3))
def test_one_label_carries_the_message_and_a_similar_one_across_and_back(site, number):
    message, similar = invented("spam", number), invented("spam", number, variant=1)
    others = site.scores()
    site.teach("spam", [message])
    assert min(site.scores([message, similar])) >= 5
    assert flagged(site.scores()) == flagged(others)
    site.teach("ham", [message])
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


@pytest.mark.parametrize("tag_score", [-2.0, 10.0, 20.0])
def test_a_label_carries_a_message_across_the_sites_own_threshold(new_site, tag_score):
    site = new_site(settings={"tag_score": tag_score})
    assert site.teach("spam", UNSEEN[:1])[0].after == site.scores(UNSEEN[:1])[0] > tag_score
    assert site.teach("ham", UNSEEN[:1])[0].after == site.scores(UNSEEN[:1])[0] < tag_score


def test_a_shared_disclaimer_is_no_likeness(site):
    reported, unrelated = (
        Path(__file__).with_name("cases").joinpath(f"disclaimer-{name}.eml").read_bytes()
        for name in ("reported", "unrelated")
    )
    mail = [unrelated, unrelated.replace(b"-- \n", b"")]
    before = site.scores(mail)
    site.teach("spam", [reported, reported.replace(b"-- \n", b"")])
    assert site.scores(mail) == before
    assert site.scores([reported.replace(b"Coffee", b"Tea").replace(b"jane@", b"j@")])[0] >= 5


def test_nor_is_a_banner_that_ham_from_many_senders_bears(site):
    def bannered(kind, number):
        head, text = invented(kind, number).split(b"\n\n")
        banner = invented("ham", 777).split(b"\n\n")[1]
        return head.replace(b"example.org", b"d%d.example" % number) + b"\n\n" + banner + text[:150]

    site.teach("ham", [bannered("ham", number) for number in range(3)])
    reported, other = bannered("spam", 10), bannered("ham", 11)
    site.teach("spam", [reported])
    resent, unrelated = site.scored([reported.replace(b"Message-ID: <", b"Message-ID: <2"), other])
    assert resent.score >= 5
    assert not [piece for piece in unrelated.evidence if "taught as" in piece.name]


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
        site.teach(verb, [chance.choice(mail)], chance.choice([None, "alice", "bob", "carol"]))
    users = [site.scores(mail, user) for user in ("alice", "bob")]
    shutil.rmtree(site.settings.state_dir / "personal")
    restarted = Site(site.settings.state_dir)
    assert restarted.publisher.sync().published == site.publisher.last.published
    assert users == [site.scores(mail, user) for user in ("alice", "bob")]
    restarted.database.disconnect()
