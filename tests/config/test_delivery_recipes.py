"""The Sieve and procmail recipes, on Pigeonhole and procmail, with a real daemon's headers."""

import mailbox
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.dovecot import IS_24, Dovecot
from tests.support.require import require

CONFIG = Path(__file__).parents[2] / "config"
LDA = Path("/usr/lib/dovecot/dovecot-lda")
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
# As the daemon marks spam of 7 points.
MILD_SPAM = b"X-Spam-Flag: YES\nX-Spam-Level: *******\nSubject: mild\n\nBuy now.\n"


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    bodies = {"ham": "Quoted from a log:\nX-Spam-Flag: YES", "spam": GTUBE}
    messages = [MILD_SPAM]
    with Daemon(tmp_path_factory.mktemp("daemon"), config="tag_score = 500") as daemon:
        for subject, body in bodies.items():
            raw = f"Subject: {subject}\n\n{body}\n"
            fields = [
                f"{name}: {value}\n" for name, value in daemon.send(raw.encode()).headers.items()
            ]
            messages.append("".join([*fields, raw]).encode())
    return messages


def contents(path):
    """Each message's subject, with its flags."""
    return {message["Subject"]: message.get_flags() for message in mailbox.Maildir(path)}


@pytest.mark.parametrize(("script", "sure_flags"), [("junk", ""), ("junk-by-score", "S")])
def test_sieve_files_only_spam_in_junk(marked, script, sure_flags):
    require(LDA.exists() and shutil.which("sieve-test"), "Debian's dovecot-sieve")
    dovecot = Dovecot()
    dovecot.config = dovecot.snippet("95-junk.conf")
    with dovecot:
        shutil.copy(CONFIG / f"sieve/{script}.sieve", dovecot.dir / "junk.sieve")
        for raw in marked:
            command = [LDA, "-c", dovecot.dir / "dovecot.conf", "-d", "user"]
            subprocess.run(command, input=raw, check=True)
        assert contents(dovecot.maildir("user")) == {"ham": ""}
        assert contents(dovecot.maildir("user") / ".Junk") == {"mild": "", "spam": sure_flags}


def run_procmail(home, recipe, messages):
    require(shutil.which("procmail"), "Debian's procmail")
    (home / "Maildir").mkdir()
    (home / "procmailrc").write_text(recipe)
    for raw in messages:
        command = [
            "procmail",
            "-m",
            f"HOME={home}",
            f"DEFAULT={home}/Maildir/",
            home / "procmailrc",
        ]
        subprocess.run(command, input=raw, check=True, env={"PATH": os.defpath})
    return set(contents(home / "Maildir")), set(contents(home / "Maildir/.Junk"))


def test_procmail_files_only_spam_in_junk(marked, tmp_path):
    recipe = (CONFIG / "procmail/procmailrc").read_text()
    assert run_procmail(tmp_path, recipe, marked) == ({"ham"}, {"mild", "spam"})


def test_procmail_can_score_through_spamc(tmp_path):
    require(shutil.which("spamc"), "Debian's spamc")
    socket = tmp_path / "spamd.sock"
    recipe = (CONFIG / "procmail/procmailrc").read_text()
    recipe = recipe.replace("#:0", ":0").replace("#| spamc", f"| spamc -U {socket}")
    messages = [
        b"Subject: ham\nX-Spam-Flag: YES\n\nForged.\n",
        f"Subject: spam\n\n{GTUBE}\n".encode(),
    ]
    with Daemon(tmp_path / "daemon", config="tag_score = 500", args=["--spamd", f"unix:{socket}"]):
        assert run_procmail(tmp_path, recipe, messages) == ({"ham"}, {"spam"})


def test_a_users_own_rule_comes_before_the_junk_rule():
    require(LDA.exists(), "Debian's dovecot-sieve")
    dovecot = Dovecot()
    own_script = "sieve_script own {\npath" if IS_24 else "plugin {\nsieve"
    dovecot.config = (
        dovecot.snippet("95-junk.conf") + f"{own_script} = {dovecot.dir}/own.sieve\n}}\n"
    )
    with dovecot:
        shutil.copy(CONFIG / "sieve/junk.sieve", dovecot.dir)
        own = 'require "fileinto"; if header :is "Subject" "mild" { fileinto "INBOX"; }'
        (dovecot.dir / "own.sieve").write_text(own)
        for raw in (MILD_SPAM, MILD_SPAM.replace(b"mild", b"other")):
            command = [LDA, "-c", dovecot.dir / "dovecot.conf", "-d", "user"]
            subprocess.run(command, input=raw, check=True)
        assert list(contents(dovecot.maildir("user"))) == ["mild"]
        assert list(contents(dovecot.maildir("user") / ".Junk")) == ["other"]
