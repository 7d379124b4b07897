"""Rules through the real daemon and the commands."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.daemon import HAM, Daemon, wait_for

NOTES = '[[rules]]\nname = "Notes"\nsubject = ["*notes*"]\npoints = 1.5\n'
STOP = '[[rules]]\nname = "STOP"\ntext = ["the patch"]\naction = "reject"\n'


def test_rules_show_by_name_and_their_counts_outlast_reloads_and_workers(tmp_path):
    with Daemon(tmp_path, NOTES, workers=1) as daemon:
        assert daemon.metric("rule_hits_total", rule="Notes") == 0
        assert "tests=Notes" in daemon.send(HAM).headers["X-Spam-Status"]
        daemon.reload(STOP + NOTES)
        assert daemon.send(HAM).action == "reject" and "rule=rule:STOP" in daemon.log
        explained = json.loads(daemon.cli("explain", "--json", "-", input=HAM).stdout)
        points = {piece["name"]: piece["points"] for piece in explained["evidence"]}
        assert points["Notes"] == 1.5 and points["STOP"] > 0 and explained["action"] == "reject"
        assert sum(one["points"] for one in explained["evidence"]) == pytest.approx(100)

        daemon.reload("observe_only = true\n" + STOP + NOTES)
        (worker,) = daemon.workers
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: daemon.workers not in ([], [worker]))
        assert daemon.send(HAM).action == "accept" and "would=reject" in daemon.log
        assert daemon.metric("rule_hits_total", rule="Notes") == 3
        assert daemon.metric("rule_hits_total", rule="STOP") == 2

        daemon.config.write_text(NOTES.replace("*notes*", "^notes"))
        assert "put a regex between slashes" in daemon.cli("check").stderr
        daemon.config.write_text(NOTES.replace("*notes*", "/(notes/"))
        refused = daemon.cli("check")
        assert refused.returncode == 1 and "rule 'Notes': subject pattern" in refused.stderr


def test_a_rule_holds_a_message_and_the_history_says_why(tmp_path):
    with Daemon(tmp_path, STOP.replace("reject", "Quarantine")) as daemon:
        assert daemon.send(HAM, macros={"i": "4Held"}).action == "discard"
        why = wait_for(lambda: daemon.cli("history", "4Held").stdout)
        assert "Held, because of the rule STOP." in why


def test_re2_is_loaded_only_if_there_are_rules():
    code = "import sys, tests.support.scoring as s; s.make_engine(); print('re2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
