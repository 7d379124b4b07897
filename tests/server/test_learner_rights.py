"""Who may teach, and who may administer, with real accounts."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from spamfilterd.base.control import Peer
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.learning.lessons import teacher_name
from spamfilterd.learning.teaching import Lesson
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.store import ledger
from tests.support.daemon import Daemon
from tests.support.learning import UNSEEN, Site, require_other_accounts, several, status
from tests.support.reachable import LAUNCHER

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def open_folder():
    require_other_accounts()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def as_nobody(state_dir, *args, input=b""):
    account = [f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    program = [Path(sys.executable).with_name("spamfilter"), "--state-dir", state_dir]
    command = [*LAUNCHER, "setpriv", *account, *program, *args]
    return subprocess.run(command, input=input.decode(), text=True, capture_output=True, cwd="/")


def test_a_teacher_cannot_administer_and_a_stranger_cannot_teach(open_folder):
    with Daemon(open_folder, workers=1) as daemon:
        stranger = as_nobody(daemon.state_dir, "learn", "spam", input=UNSEEN[0])
        assert stranger.returncode == 1 and "nobody may not teach" in stranger.stderr
        daemon.stop()
        daemon.config.write_text('[learning]\nteachers = ["nobody"]\n')
        daemon.start().cli("learn", "ham", input=UNSEEN[1])
        assert as_nobody(daemon.state_dir, "learn", "spam", input=UNSEEN[0]).returncode == 0
        assert "no label" in as_nobody(daemon.state_dir, "learn", "forget", input=UNSEEN[1]).stdout
        for command in (["ledger", "undo", "--since", "1d"], ["model", "rollback"], ["status"]):
            assert "only root" in as_nobody(daemon.state_dir, *command).stderr
        assert "nobody" in daemon.cli("ledger", "users").stdout
        assert status(daemon)["ledger"]["ham"] == 1
    assert "no permission" in as_nobody(daemon.state_dir, "ledger", "list").stderr


def test_root_leaves_nothing_that_the_daemons_user_cannot_use(open_folder):
    shutil.chown(open_folder, NOBODY.pw_uid, NOBODY.pw_gid)
    site = Site(open_folder)
    site.train(several("ham", 10), several("spam", 10))
    site.teach("spam", UNSEEN[:1])
    assert {path.stat().st_uid for path in open_folder.rglob("*")} == {NOBODY.pw_uid}
    assert (open_folder / "store").stat().st_mode & 0o077 == 0
    assert as_nobody(open_folder, "learn", "ham", input=UNSEEN[1]).returncode == 0
    assert site.read(ledger.counts) == {"ham": 11, "spam": 11}
    site.database.disconnect()


def test_a_groups_members_teach_only_in_their_own_name():
    member = Peer(1, 54321, 54322)
    settings = LearningSettings(teacher_groups=("54322",))
    assert teacher_name(Lesson("spam", [1]), member, settings) == "54321"
    with pytest.raises(SpamfilterError, match="own name"):
        teacher_name(Lesson("spam", [1], "alice"), member, settings)
    with pytest.raises(SpamfilterError, match="may not teach"):
        teacher_name(Lesson("spam", [1]), Peer(1, 54321, 54323), settings)
