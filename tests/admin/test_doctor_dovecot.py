"""The shipped Dovecot files, installed as the set-up page says and then spoilt."""

import shutil
import subprocess

import pytest

from spamfilterd.admin.doctor.dovecot import check_dovecot, find_doveconf
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.load import Settings
from tests.support.dovecot import OTHER_SNIPPETS, SHIPPED, SNIPPETS, Dovecot
from tests.support.require import require


@pytest.fixture
def dovecot():
    require(shutil.which("sievec"), "Debian's dovecot-sieve")
    dovecot = Dovecot()
    scripts = shutil.copytree(SHIPPED, dovecot.dir / "spamfilterd")
    shutil.copy(SHIPPED.parent / "sieve/junk.sieve", dovecot.dir)
    dovecot.config = dovecot.snippet("90-spamfilterd.conf") + dovecot.snippet("95-junk.conf")
    with dovecot:
        subprocess.run(["sievec", "-c", dovecot.dir / "dovecot.conf", scripts], check=True)
        yield dovecot


def problems(dovecot, teachers=("vmail",)):
    settings = Settings(state_dir=dovecot.dir, learning=LearningSettings(teachers=teachers))
    findings = check_dovecot(find_doveconf(), dovecot.dir / "dovecot.conf", settings)
    return "; ".join(finding.problem for finding in findings)


def edit(dovecot, old, new):
    path = dovecot.dir / "dovecot.conf"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_each_missing_piece_is_named(dovecot):
    assert problems(dovecot) == ""
    assert "no account may teach" in problems(dovecot, teachers=())
    for name, problem in [
        ("spamfilterd/learn-ham.svbin", "learn-ham.sieve is not compiled"),
        ("spamfilterd/learn-spam.sieve", "learn-spam.sieve is missing"),
        ("spamfilterd/spamfilter-learn", "no executable spamfilter-learn"),
        ("junk.sieve", "no Sieve script of Dovecot's files spam"),
    ]:
        assert problem not in problems(dovecot)
        (dovecot.dir / name).unlink()
        assert problem in problems(dovecot)


def test_plugins_that_are_off(dovecot):
    edit(dovecot, "protocol imap {", "protocol pop3 {")
    edit(dovecot, "protocol lda {", "protocol pop3 {")
    edit(dovecot, "protocol lmtp {", "protocol pop3 {")
    assert "imap_sieve plugin is off" in problems(dovecot)
    assert "delivers without its sieve plugin" in problems(dovecot)


def test_the_snippet_of_the_other_version(dovecot):
    assert SNIPPETS != OTHER_SNIPPETS
    edit(dovecot, dovecot.snippet("95-junk.conf"), (OTHER_SNIPPETS / "95-junk.conf").read_text())
    assert problems(dovecot).startswith("Dovecot cannot start: ")
