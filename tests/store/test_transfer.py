import contextlib
import sqlite3
import threading

import pytest
from sqlalchemy import text

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.store import ledger, migrations, models, schema, transfer
from spamfilterd.store.backend import StoreError
from spamfilterd.store.database import Database, sqlite_path
from tests.support.daemon import spamfilter
from tests.support.learning import UNSEEN, several


def fill(site):
    site.train(several("ham", 20), several("spam", 20))
    site.teach("spam", UNSEEN[:2], "alice")
    site.teach("ham", UNSEEN[:1], "bob")
    return site


def everything(site):
    site.publisher.sync()
    return site.read(ledger.events), site.read(models.recipes), site.state[3:10], site.scored()


def test_a_restored_backup_is_the_store_as_it_was(site, tmp_path):
    before = everything(fill(site))
    transfer.back_up(site.database, tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    site.teach("forget", several("ham", 20))
    site.teach("spam", several("spam", 3, 700))
    transfer.restore(site.database, tmp_path / "backup")
    assert everything(site) == before
    assert site.teach("ham", several("ham", 1, 800))[0].changed


def test_a_backup_taken_during_learning_is_consistent(site, new_site, tmp_path):
    site.teach("spam", several("spam", 1, 700))
    teacher = threading.Thread(target=lambda: [site.teach("spam", [raw]) for raw in UNSEEN])
    teacher.start()
    transfer.back_up(site.database, tmp_path / "backup")
    teacher.join()
    other = new_site()
    transfer.restore(other.database, tmp_path / "backup")
    assert (
        other.counts["spam"]
        == other.state.last_label
        == len(other.publisher.sync().published.correction.spam)
    )


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to be read as one" * 9])
def test_restoring_something_else_changes_nothing(site, tmp_path, content):
    site.teach("spam", UNSEEN[:1])
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(SpamfilterError, match="not a backup"):
        transfer.restore(site.database, tmp_path / "other")
    with pytest.raises(SpamfilterError, match="must be a new file"):
        transfer.back_up(site.database, tmp_path / "other")
    assert site.counts["spam"] == 1 and (tmp_path / "other").read_bytes() == content


def test_a_damaged_store_is_reported_and_can_be_restored(new_site, tmp_path):
    site = fill(new_site())
    before = everything(site)
    transfer.back_up(site.database, tmp_path / "backup")
    site.database.disconnect()
    sqlite_path(site.settings.state_dir).write_bytes(b"rubbish" * 1000)
    with pytest.raises(StoreError, match="not a database"):
        site.teach("spam", UNSEEN[:1])
    with pytest.raises(SpamfilterError, match="stop spamfilterd"):
        transfer.restore(site.database, tmp_path / "backup", in_use=True)
    transfer.restore(site.database, tmp_path / "backup")
    assert everything(site) == before


def test_a_store_moves_to_postgresql_whole_and_only_into_an_empty_one(new_site, postgres):
    local, shared = fill(new_site()), new_site("postgresql")
    password = {"SPAMFILTERD_STORE_PASSWORD": postgres.password}
    command = ["ledger", "move", shared.settings.store, "--state-dir", local.settings.state_dir]
    assert spamfilter(*command, env=password).returncode == 0
    assert everything(shared) == everything(local)
    with pytest.raises(StoreError, match="has moved"):
        local.teach("spam", UNSEEN[:1])
    with pytest.raises(SpamfilterError, match="in use already"):
        transfer.move(new_site().database, shared.database)


def test_an_upgrade_backs_up_first_and_a_failed_one_changes_nothing(site, monkeypatch):
    def add_column(connection):
        connection.execute(text("ALTER TABLE labels ADD COLUMN extra INTEGER"))

    def fail_halfway(connection):
        add_column(connection)
        connection.execute(text("SELECT nonsense FROM labels"))

    site.teach("spam", UNSEEN[:3])
    old = schema.VERSION
    with monkeypatch.context() as upgraded:
        upgraded.setattr(schema, "VERSION", old + 1)
        site.database.disconnect()
        upgraded.setitem(migrations.STEPS, old, fail_halfway)
        with pytest.raises(StoreError, match="nonsense"):
            site.read(ledger.counts)
        upgraded.setitem(migrations.STEPS, old, add_column)
        assert (site.state.version, site.counts["spam"]) == (old + 1, 3)
    backup = site.settings.state_dir / "store" / f"before-upgrade-from-{old}.sqlite"
    with contextlib.closing(sqlite3.connect(backup)) as copy:
        assert copy.execute("SELECT version, count(*) FROM state, labels").fetchone() == (old, 3)
    with pytest.raises(StoreError, match="upgrade spamfilterd"):
        site.teach("spam", UNSEEN[3:4])


@pytest.mark.parametrize(
    "url", ["postgresql://u:hunter2@127.0.0.1/x", "postgresql://u@127.0.0.1/x?password=hunter2",
            "mysql://u:hunter2@127.0.0.1/x", "host=127.0.0.1 password=hunter2"],
)  # fmt: skip
def test_a_password_in_the_url_is_refused_and_not_repeated(new_site, postgres, url):
    with pytest.raises(SpamfilterError) as error:
        Database.open(new_site().changed(store=url))
    assert "hunter2" not in str(error.value)


def test_the_password_may_come_from_the_environment(new_site, postgres, monkeypatch):
    settings = new_site().changed(store=postgres.new_database())
    monkeypatch.setenv("SPAMFILTERD_STORE_PASSWORD", "hunter2")
    with Database.open(settings) as database, pytest.raises(StoreError) as error, database.read():
        pass
    assert "password authentication failed" in str(error.value) and "hunter2" not in str(
        error.value
    )
    monkeypatch.setenv("SPAMFILTERD_STORE_PASSWORD", postgres.password)
    with Database.open(settings) as database, database.read() as connection:
        assert ledger.counts(connection) == {"ham": 0, "spam": 0}
