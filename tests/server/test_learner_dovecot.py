"""The shipped IMAPSieve set-up, on a real Dovecot."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.daemon import Daemon, wait_for
from tests.support.dovecot import SHIPPED, SNIPPETS, Dovecot
from tests.support.learning import invented, require_other_accounts
from tests.support.postfix import Postfix
from tests.support.reachable import LAUNCHER
from tests.support.require import require


@pytest.fixture(scope="module")
def servers():
    require(shutil.which("sievec"), "Debian's dovecot-sieve")
    require_other_accounts()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        scripts = Path(shutil.copytree(SHIPPED, Path(folder, "sieve")))
        config = (SNIPPETS / "90-spamfilterd.conf").read_text()
        config = config.replace("/etc/dovecot/spamfilterd", str(scripts))
        config += "namespace inbox {\nmailbox Arquivo {\nspecial_use = \\Archive\n}\n}\n"
        teachers = f'[learning]\nteachers = ["{Dovecot.account}"]\n'
        with (
            Daemon(folder, teachers, workers=1, tcp=True) as daemon,
            Dovecot(config, launcher=LAUNCHER) as dovecot,
        ):
            command = (
                f"{Path(sys.executable).parent}/spamfilter --state-dir {daemon.state_dir} learn"
            )
            pipe = scripts / "spamfilter-learn"
            pipe.write_text(pipe.read_text().replace("$(spamfilter learn", f"$({command}"))
            subprocess.run(["sievec", "-c", dovecot.dir / "dovecot.conf", scripts], check=True)
            yield daemon, dovecot


def move(client, source, target):
    client.select(source)
    assert client.uid("MOVE", "1:*", target)[0] == "OK"
    assert client.select(target) == ("OK", [b"1"])


def labels(daemon, user):
    lines = daemon.cli("ledger", "list", "--json", "--user", user).stdout.splitlines()
    return [json.loads(line)["label"] for line in lines]


def test_moves_into_and_out_of_junk_change_the_score_of_a_similar_message(servers):
    daemon, dovecot = servers
    similar = invented("spam", 1, variant=1)
    assert daemon.score(similar) < 5
    with dovecot.login("user@example.net") as client:
        client.append("INBOX", None, None, invented("spam", 1))
        move(client, "INBOX", "Junk")
        assert labels(daemon, "user@example.net") == ["spam"], dovecot.log
        wait_for(lambda: daemon.score(similar) >= 5)
        move(client, "Junk", "INBOX")
        wait_for(lambda: daemon.score(similar) < 5)
    assert labels(daemon, "user@example.net") == ["spam", "ham"]
    assert "Error" not in dovecot.log


@pytest.mark.parametrize(
    ("folder", "learnt"),
    [
        ("Trash", []),
        ("INBOX.Trash", []),
        ("Spam", []),
        ('"Gel&APY-schte Elemente"', []),
        ('"&AMk-l&AOk-ments supprim&AOk-s"', []),
        ("Lixeira", []),
        ("&BBoEPgRABDcEOAQ9BDA-", []),
        ("Arquivo", ["ham"]),
    ],
)
def test_a_move_out_of_junk_teaches_only_if_the_folder_is_known_to_be_for_keeping(
    servers, folder, learnt
):
    daemon, dovecot = servers
    user = "bob" + "".join(filter(str.isalpha, folder.lower()))
    with dovecot.login(user) as client:
        client.create(folder)
        client.append("Junk", None, None, invented("spam", 2))
        move(client, "Junk", folder)
    assert labels(daemon, user) == learnt
    assert "Error" not in dovecot.log


@pytest.fixture(scope="module")
def arrives_as_spam(servers):
    """Sends mail through Postfix into Dovecot's mailboxes. news@ is an alias of ann's."""
    daemon, dovecot = servers
    boxes = ", ".join(
        f"{name}@example.test={name}@example.test/Maildir/" for name in ("ann", "bob")
    )
    settings = (
        f"virtual_mailbox_base = {dovecot.dir}/home\nvirtual_mailbox_maps = inline:{{{boxes}}}\n"
        "virtual_alias_maps = inline:{news@example.test=ann@example.test}\n"
    )
    with Postfix(daemon.socket, settings) as postfix:

        def send(raw, *names):
            sent = postfix.send(raw, recipients=[f"{name}@example.test" for name in names])
            inbox = dovecot.maildir(names[0].replace("news", "ann") + "@example.test")

            def copies():
                found = (path.read_bytes() for path in inbox.glob("new/*"))
                return [copy for copy in found if f"id {sent.queue_id}".encode() in copy]

            return b"\nX-Spam-Flag: YES" in wait_for(copies, "the delivery")[0]

        yield send


def move_newest(dovecot, user, *folders):
    with dovecot.login(f"{user}@example.test") as client:
        for source, target in pairwise(folders):
            client.select(source)
            assert client.uid("MOVE", "*", target)[0] == "OK"


def test_a_junked_newsletter_stays_in_everybody_elses_inbox(servers, arrives_as_spam):
    issues = [invented("ham", 30, variant) for variant in range(5)]
    assert not arrives_as_spam(issues[0], "news")
    move_newest(servers[1], "ann", "INBOX", "Junk")
    assert arrives_as_spam(issues[1], "news") and arrives_as_spam(issues[2], "ann")
    assert not arrives_as_spam(issues[3], "bob")
    assert not arrives_as_spam(issues[4], "bob", "news")


def test_a_rescued_phish_stays_spam_for_everybody_else(servers, arrives_as_spam):
    daemon, dovecot = servers
    phish = [invented("spam", 31, variant) for variant in range(5)]
    daemon.cli("learn", "spam", input=phish[0])
    wait_for(lambda: daemon.score(phish[0]) >= 5)
    assert arrives_as_spam(phish[0], "bob")
    move_newest(dovecot, "bob", "INBOX", "Junk")  # as a mail client's own rule does
    assert labels(daemon, "bob@example.test") == []
    move_newest(dovecot, "bob", "Junk", "INBOX")
    assert not arrives_as_spam(phish[1], "bob")
    assert arrives_as_spam(phish[0], "ann") and arrives_as_spam(phish[2], "ann", "bob")


def test_a_move_succeeds_while_the_daemon_is_down(servers):
    daemon, dovecot = servers
    daemon.stop()
    with dovecot.login("carol") as client:
        client.append("INBOX", None, None, invented("spam", 3))
        move(client, "INBOX", "Junk")
    assert labels(daemon.start(), "carol") == []
    assert "no permission" in dovecot.log
