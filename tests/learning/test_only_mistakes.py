"""A site that learns from Junk moves alone gets no model, and `status` must say why."""

from spamfilterd.admin.status import gather
from spamfilterd.learning.influence import counted
from spamfilterd.model.live import LiveModel
from spamfilterd.store import ledger
from tests.support.learning import several

IMPORT = "import ordinary mail"


def advice(site):
    report = gather(site.settings, site.database, LiveModel(site.settings), "", running=True)
    return " ".join(report["next"]).lower()


def test_status_asks_for_an_import_until_there_is_one(new_site):
    site = new_site(retrain_labels=40)
    mail = several("ham", 200)
    ranked = [raw for _, raw in sorted(zip(site.scores(mail), mail, strict=True))]
    missed, flagged = ranked[:30], ranked[-30:]
    site.teach("spam", missed[:1], "user0")
    assert IMPORT in advice(site)

    for user in range(5):
        site.teach("spam", missed[user::5], f"user{user}")
        site.teach("ham", flagged[user::5], f"user{user}")
    assert len(counted(site.read(ledger.events), site.settings.learning)) == 60
    assert IMPORT in advice(site) and "nothing:" not in advice(site)

    site.background_job()
    assert (site.state.refused, site.state.active) == (1, 0)
    assert IMPORT in advice(site) and "look for wrong labels" not in advice(site)

    assert site.train(several("ham", 150, 1000), several("spam", 150, 1000)).live
    assert IMPORT not in advice(site)
