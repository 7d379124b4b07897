"""What an earlier release stored opens whole, and scores at least as well."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from spamfilterd.admin import labels, models, storage
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.message import read_message
from spamfilterd.store import erasure, schema
from spamfilterd.store.copying import copy_tables, stored_tables
from spamfilterd.store.sqlite import SQLite
from tests.support.learning import UNSEEN


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = Path(__file__).parent / "releases/schema-1.tar.xz"
    subprocess.run(["tar", "-xf", archive, "--no-same-owner", "-C", folder], check=True)
    return folder


@pytest.fixture
def upgraded(site, kind, release):
    """A host as the earlier release left it. Nothing of this one has opened the store yet."""
    shutil.copytree(release / "state", site.settings.state_dir, dirs_exist_ok=True)
    if kind == "postgresql":
        old = SQLite(site.settings.state_dir / "store/ledger.sqlite")
        with old.engine.begin() as source, site.database.backend.engine.begin() as target:
            tables = stored_tables(source)
            tables.create_all(target)
            copy_tables(source, target, tables.sorted_tables)
        old.close()
    return site


def mail(release, *folders):
    return [path.read_bytes() for name in folders for path in sorted((release / name).iterdir())]


def recorded(release, what):
    return json.loads((release / "recorded.json").read_text())[what]


def check_scores(settings, release, what):
    engine = Engine(settings)
    unseen = mail(release, "unseen-ham", "unseen-spam")
    assessments = [engine.assess_stored(read_message(raw)) for raw in unseen]
    assert not any(one.is_stand_in for one in assessments)

    def errors(scores):
        ham, spam = scores[:18], scores[18:]
        misranked = sum(low <= high for low in spam for high in ham)
        return sum(one >= 5 for one in ham), sum(one < 5 for one in spam), misranked

    now, then = errors([one.score for one in assessments]), errors(recorded(release, what))
    assert sum(then) < 9, "or the comparison would show nothing"
    assert all(new <= old for new, old in zip(now, then, strict=True)), (now, then)


def check_whole(site, release):
    site.store.settle()
    listed = labels.newest(site.store, labels.select(), 999)
    fields = ("time", "label", "user", "subject")
    assert [row[1:5] for row in listed] == [
        tuple(row[name] for name in fields) for row in recorded(release, "labels")
    ]
    assert [(row.id, row.origin, row.pinned) for row in models.listed(site.store)[1:]] == [
        (row["id"], row["origin"], row["pinned"]) for row in recorded(release, "models")[1:]
    ]
    check_scores(site.settings, release, "store")
    originals = mail(release, "train-ham", "train-spam", "learn-ham", "learn-spam")
    assert all(outcome.changed for outcome in site.teach("forget", originals))
    assert site.counts == {"ham": 0, "spam": 0}


def copies(site):
    return list(site.settings.state_dir.glob("store/before-upgrade-*"))


def test_a_model_file(new_site, release):
    check_scores(new_site().changed(model=release / "file.model"), release, "file")


def test_a_store_and_its_published_files(upgraded, release):
    check_scores(upgraded.settings, release, "store")
    assert not upgraded.publisher.sync().needs_build
    assert upgraded.state.version == schema.VERSION
    check_whole(upgraded, release)


def test_a_backup(site, release):
    storage.restore(site.store, release / "backup")
    check_whole(site, release)


def test_the_copy_from_before_the_upgrade_goes_when_mail_in_it_is_forgotten(upgraded, release):
    upgraded.teach("spam", UNSEEN[:1])
    upgraded.teach("forget", UNSEEN[:1])
    assert copies(upgraded)
    upgraded.teach("forget", mail(release, "learn-ham")[:1])
    assert not copies(upgraded)


def test_the_copy_from_before_the_upgrade_expires(upgraded):
    upgraded.store.settle()
    (copy,) = copies(upgraded)
    os.utime(copy, (0, time.time() - erasure.COPY_DAYS * 86400 - 1))
    upgraded.store.settle()
    assert not copies(upgraded)


@pytest.fixture
def package_copy(new_site):
    """A site with the backup that the package makes before each upgrade, and that backup."""
    site = new_site()
    site.teach("spam", UNSEEN[:1])
    assert erasure.PACKAGE_COPY in (Path(__file__).parents[2] / "deb/DEBIAN/preinst").read_text()
    path = site.settings.state_dir / "store" / erasure.PACKAGE_COPY
    storage.back_up(site.store, path)
    site.store.settle()
    assert path.exists()
    return site, path


def test_the_packages_copy_goes_when_mail_is_forgotten(package_copy):
    site, path = package_copy
    site.teach("forget", UNSEEN[:1])
    assert not path.exists()


def test_the_packages_copy_expires(package_copy):
    site, path = package_copy
    os.utime(path, (0, time.time() - erasure.COPY_DAYS * 86400 - 1))
    site.store.settle()
    assert not path.exists()
