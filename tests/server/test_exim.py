"""Real Exim, speaking the spamd protocol as it does to SpamAssassin."""

import pytest

from tests.support.daemon import HAM, SPAM, Daemon
from tests.support.exim import Exim

CONFIG = """
tag_score = 100
socket_mode = "0666"
recipients."strict@example.test".reject_score = 500
"""
ACL = """
warn
  spam = ${recipients}:true
  add_header = X-Score: $spam_score $spam_score_int $spam_action
  add_header = X-Report: $spam_report
deny
  condition = ${if match{$spam_report}{action=reject}}
  message = Refused as spam
"""


@pytest.mark.parametrize("kind", ["unix", "tcp"])
def test_exim_scores_reports_and_rejects(tmp_path, kind):
    with (
        Daemon(tmp_path, CONFIG, spamd=kind, learner=False) as daemon,
        Exim(daemon.spamd, ACL) as exim,
    ):
        spam, ham = exim.deliver(SPAM), exim.deliver(HAM)
        assert b"X-Score: 1000.0 10000 reject\n" in spam
        assert b"X-Report: spamfilterd " in spam
        assert b"tests=GTUBE" in spam
        assert b"X-Score: %.1f " % daemon.score(HAM) in ham
        assert exim.send(SPAM, recipients=["strict@example.test"]) == (550, "Refused as spam")
        assert daemon.metric("errors_total") == 0
