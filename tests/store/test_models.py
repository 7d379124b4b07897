import pytest
from sqlalchemy import func, select

from spamfilterd.admin.models import activate, retrain
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.files import write_atomically
from spamfilterd.learning.corrections import Corrector
from spamfilterd.learning.publisher import Publisher
from spamfilterd.learning.refitting import Refitter
from spamfilterd.store import ledger, models
from spamfilterd.store.database import update_state
from spamfilterd.store.schema import STARTER, builds
from tests.support.learning import UNSEEN, several

HAM, SPAM = several("ham", 40), several("spam", 40)


def model_id(site):
    return site.scored(UNSEEN[:1])[0].model_id


def teach_wrongly(site):
    site.teach("spam", several("ham", 100, 500), "mallory")
    site.teach("ham", several("spam", 100, 500), "mallory")


def test_training_goes_live_and_learns(site):
    trained = site.train(HAM, SPAM)
    assert trained.live and model_id(site) == trained.model.id
    scores = site.scores()
    assert max(scores[:20]) < min(scores[20:])
    assert site.counts == {"ham": 40, "spam": 40}


def test_swapped_classes_are_refused_and_change_no_score(site):
    site.train(HAM, SPAM)
    before = site.scores()
    trained = site.train(several("spam", 60, 100), several("ham", 60, 100))
    assert not trained.live and "model activate 2" in trained.summary
    assert site.scores() == before
    assert (site.state.passed, site.state.refused) == (1, 1)


def test_classes_swapped_through_learn_are_refused_too(new_site):
    site = new_site(retrain_labels=60)
    site.train(HAM, SPAM)
    before = site.scores()
    site.teach("ham", several("spam", 30, 100))
    site.teach("spam", several("ham", 30, 100))
    site.background_job()
    assert (site.state.active, site.state.refused) == (1, 1)
    assert [score >= 5 for score in site.scores()] == [score >= 5 for score in before]


def test_a_user_who_agrees_with_the_import_takes_nothing_from_the_model(new_site):
    site = new_site(user_cap=5)
    trained = site.train(HAM, SPAM).model
    site.teach("spam", SPAM, "alice")
    assert retrain(site.store).model.id == trained.id


def test_no_refit_is_made_if_only_doubtful_labels_make_up_the_numbers(new_site, monkeypatch):
    monkeypatch.setattr("spamfilterd.learning.credibility.SURELY_SPAM_POINTS", -100.0)
    site = new_site(retrain_labels=30)
    site.teach("spam", SPAM[:20])
    site.teach("ham", HAM[:15], "mallory")
    site.background_job()
    assert (site.state.last_model, site.state.tried_through) == (STARTER, 35)


def test_a_user_who_rescues_sure_spam_opens_it_to_nobody_else_at_the_refit(new_site):
    site = new_site()
    trained = site.train(several("ham", 150), several("spam", 150)).model
    site.teach("ham", several("spam", 30, 500), "mallory")
    assert retrain(site.store).model.id == trained.id
    site.teach("ham", several("ham", 30, 500), "alice")
    site.teach("spam", several("spam", 30, 600), "alice")
    info = retrain(site.store).model.info
    assert (info.ham, info.spam) == (180, 180)


@pytest.mark.parametrize("name", ["", " "])
def test_an_empty_name_activates_nothing(new_site, name):
    site = new_site()
    site.train(HAM, SPAM)
    with pytest.raises(SpamfilterError, match="empty"):
        activate(site.store, name)
    assert not site.state.pinned


def test_the_base_is_refitted_when_due_and_not_before_nor_when_pinned(new_site, kind):
    site = new_site(kind, retrain_labels=60)
    site.teach("ham", HAM)
    site.background_job()
    assert site.state.last_model == STARTER
    site.teach("spam", SPAM)
    with site.database.write() as connection:
        update_state(connection, pinned=True)
    site.background_job()
    assert site.state.last_model == STARTER
    with site.database.write() as connection:
        update_state(connection, pinned=False)
    site.background_job()
    assert site.state.active == 1


def test_a_pinned_model_stays_when_a_candidate_passes(site):
    with site.database.write() as connection:
        models.activate(connection, STARTER, pin=True)
    trained = site.train(HAM, SPAM)
    assert not trained.live and "pinned" in trained.summary
    assert site.state.active == STARTER


def test_undoing_200_wrong_labels_gives_the_scores_of_a_store_that_never_had_them(new_site, kind):
    site, clean = new_site(kind), new_site()
    for each in (site, clean):
        each.teach("ham", HAM[:15], "alice")
        each.teach("spam", SPAM[:15], "bob")
    teach_wrongly(site)
    site.teach("ham", SPAM[:5], "mallory")
    for each in (site, clean):
        each.teach("spam", SPAM[15:20], "alice")
    assert site.scores(UNSEEN + SPAM, "mallory") != clean.scores(UNSEEN + SPAM, "mallory")
    site.undo("mallory")
    for user in ("alice", "mallory", "carol"):
        assert site.scores(UNSEEN + SPAM, user) == clean.scores(UNSEEN + SPAM, user)


def test_undo_is_exact_when_the_wrong_labels_were_trained_into_the_base(new_site, kind):
    site, clean = new_site(kind), new_site()
    teach_wrongly(site)
    for each in (site, clean):
        each.train(several("ham", 150), several("spam", 150))
    assert site.state.active == 1 and model_id(site) != model_id(clean)
    site.undo("mallory")
    assert site.scores() == clean.scores()
    assert (site.state.passed, site.state.refused) == (1, 0)


def test_undo_drops_a_refit_that_the_other_labels_are_too_few_for(new_site, kind):
    site = new_site(kind, retrain_labels=45)
    site.teach("ham", HAM[:5], "alice")
    site.teach("spam", SPAM[:20], "bob")
    before = site.scores()
    site.teach("ham", HAM[20:], "mallory")
    site.background_job()
    assert site.state.active == 1
    site.undo("mallory")
    assert site.state.active == STARTER and site.scores() == before


def test_forget_rebuilds_the_base_keeps_the_pin_and_lets_no_new_label_past_the_gate(new_site, kind):
    site, clean = new_site(kind), new_site()
    site.train(HAM, SPAM)
    with site.database.write() as connection:
        models.activate(connection, 1, pin=True)
    site.teach("ham", several("spam", 5, 500), "mallory")
    site.teach("forget", SPAM[:1])
    assert site.read(models.content, 1) is None
    assert not site.scored()[0].is_stand_in
    site.background_job()
    assert model_id(site) == clean.train(HAM, SPAM[1:]).model.id
    assert site.state.pinned
    assert len(list((site.settings.state_dir / "live").iterdir())) == 2


def test_a_label_forgotten_during_a_refit_is_not_in_the_result(site, monkeypatch):
    site.teach("ham", HAM)
    site.teach("spam", SPAM)
    fit = Refitter._fit

    def interrupted(*args):
        model = fit(*args)
        site.teach("forget", SPAM[:1])
        return model

    monkeypatch.setattr(Refitter, "_fit", interrupted)
    with site.store.refitter() as refitter:
        assert refitter.refit("train").model.info.spam == (
            sum(label.spam for label in site.read(ledger.events))
        )
    assert site.state.last_model == 1


@pytest.mark.parametrize("fault", [{"content": b"damaged"}, {"flavour": "format 0, features 0"}])
def test_an_unusable_model_gives_tags_only_until_it_is_rebuilt(site, fault):
    trained = site.train(HAM, SPAM)
    with site.database.write() as connection:
        connection.execute(builds.update().values(fault))
    for path in (site.settings.state_dir / "live").glob("*.model"):
        path.unlink()
        path.write_bytes(b"of another version")
    assert site.scored()[0].is_stand_in
    assert Publisher(site.settings, site.database).sync().needs_build
    assert site.scored()[0].is_stand_in and model_id(site) != trained.model.id
    site.background_job()
    assert not site.scored()[0].is_stand_in and model_id(site) == trained.model.id


def test_an_unusable_model_from_a_file_is_replaced_once_it_is_unpinned(new_site):
    site = new_site()
    model = site.train(HAM, SPAM).model
    with site.database.write() as connection:
        models.activate(connection, models.add(connection, model, origin="file"), pin=True)
        connection.execute(builds.update().values(flavour="format 0"))
    with pytest.raises(SpamfilterError, match="model resume"):
        site.background_job()
    with site.database.write() as connection:
        update_state(connection, pinned=False)
    site.background_job()
    assert site.state.active == 3


def test_hosts_with_different_features_keep_a_build_each(new_site, postgres):
    site = new_site("postgresql")
    old = site.train(HAM, SPAM)
    site.train(several("ham", 20, 100), several("spam", 20, 100))
    with site.database.write() as connection:
        models.activate(connection, 1, pin=True)
    site.publisher.sync()
    with site.database.write() as connection:  # as if a newer host had made model 2
        connection.execute(builds.update().filter_by(number=2).values(flavour="format 9"))
        models.activate(connection, 2, pin=False)
    assert site.publisher.sync().needs_build
    assert model_id(site) == old.model.id and not site.scored()[0].is_stand_in
    site.background_job()
    assert model_id(site) != old.model.id
    count = select(func.count()).select_from(builds).filter_by(number=2)
    assert site.read(lambda connection: connection.scalar(count)) == 2


def test_damaged_published_files_are_written_again(site):
    site.train(HAM, SPAM)
    site.teach("spam", UNSEEN[:1])
    before = site.scored()
    for path in (site.settings.state_dir / "live").iterdir():
        path.unlink()
        path.write_bytes(b"")
        assert site.scored()[0].is_stand_in
        site.publisher.sync()
        assert site.scored() == before


def test_a_base_replaced_during_a_publication_is_noticed(new_site, monkeypatch):
    site = new_site()
    site.train(HAM, SPAM)
    site.publisher.sync()
    (path,) = (site.settings.state_dir / "live").glob("*.model")
    fit = Corrector.fit
    with monkeypatch.context() as patch:
        patch.setattr(Corrector, "fit", lambda *args: write_atomically(path, b"x") or fit(*args))
        site.teach("spam", UNSEEN[:1])
    site.publisher.sync()
    assert not site.scored()[0].is_stand_in


def test_the_history_of_models_is_bounded_and_keeps_the_active_one(new_site):
    site = new_site()
    model = site.train(HAM, SPAM).model
    with site.database.write() as connection:
        for _ in range(models.KEPT_MODELS + 2):
            models.add(connection, model, origin="file")
    assert [row.number for row in site.read(models.recipes)] == [0, 1, *range(4, 14)]


def test_a_classic_model_is_stored_corrected_and_rebuilt(new_site):
    site = new_site()
    site.train(HAM, SPAM, algorithm="classic-nb", smoothing="lidstone")
    assert site.teach("spam", UNSEEN[:1])[0].after >= 5
    site.teach("forget", HAM[:1])
    site.background_job()
    info = site.publisher.last.base.info
    assert (info.algorithm, info.ham) == ("classic-nb", 39)


def test_only_one_trainer_runs(site):
    with site.database.trainer(wait=False) as first, site.database.trainer(wait=False) as second:
        assert (first, second) == (True, False)
    with site.database.trainer(wait=True) as third:
        assert third
