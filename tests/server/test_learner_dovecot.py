"""The shipped IMAPSieve set-up, on a real Dovecot."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.daemon import Daemon, wait_for
from tests.support.dovecot import Dovecot
from tests.support.learning import invented, require_other_accounts
from tests.support.reachable import LAUNCHER
from tests.support.require import require

SHIPPED = Path(__file__).parents[2] / "config/dovecot"


@pytest.fixture(scope="module")
def servers():
    require(shutil.which("sievec"), "Debian's dovecot-sieve")
    require_other_accounts()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        scripts = Path(shutil.copytree(SHIPPED, Path(folder, "sieve")))
        config = (SHIPPED / "90-spamfilterd.conf").read_text()
        config = config.replace("/etc/dovecot/spamfilterd", str(scripts))
        teachers = f'[learning]\nteachers = ["{Dovecot.account}"]\n'
        with (
            Daemon(folder, teachers, workers=1) as daemon,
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
    with dovecot.login("alice@example.test") as client:
        client.append("INBOX", None, None, invented("spam", 1))
        move(client, "INBOX", "Junk")
        assert labels(daemon, "alice@example.test") == ["spam"], dovecot.log
        wait_for(lambda: daemon.score(similar) >= 5)
        move(client, "Junk", "INBOX")
        wait_for(lambda: daemon.score(similar) < 5)
    assert labels(daemon, "alice@example.test") == ["spam", "ham"]
    assert "Error" not in dovecot.log


@pytest.mark.parametrize("folder", ["Trash", '"Deleted Items"', "INBOX.Trash", "Spam"])
def test_deleting_junk_teaches_nothing(servers, folder):
    daemon, dovecot = servers
    user = "bob" + "".join(filter(str.isalpha, folder.lower()))
    with dovecot.login(user) as client:
        client.create(folder)
        client.append("Junk", None, None, invented("spam", 2))
        move(client, "Junk", folder)
    assert labels(daemon, user) == []


def test_a_move_succeeds_while_the_daemon_is_down(servers):
    daemon, dovecot = servers
    daemon.stop()
    with dovecot.login("carol") as client:
        client.append("INBOX", None, None, invented("spam", 3))
        move(client, "INBOX", "Junk")
    assert labels(daemon.start(), "carol") == []
    assert "no permission" in dovecot.log
