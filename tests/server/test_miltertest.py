"""Both engines, driven by OpenDKIM's miltertest, which shares no code with our client."""

import shutil
import subprocess

import pytest

from spamfilterd.mail.message import GTUBE
from tests.support.daemon import MILTER_ENGINES, Daemon
from tests.support.require import require

CONFIG = """
subject_tag = "[SPAM]"
recipients."strict@example.test".reject_score = 500
recipients."careful@example.test".quarantine_score = 500
"""
SCRIPT = f"""
conn = assert(mt.connect(SOCKET))
assert(mt.negotiate(conn, nil, nil, nil) == nil)
assert(mt.test_option(conn, SMFIP_HDR_LEADSPC) and not mt.test_option(conn, SMFIP_NOHELO))
assert(mt.conninfo(conn, "mail.example.org", "192.0.2.1") == nil)
assert(mt.helo(conn, "mail.example.org") == nil)

function send(recipient)
    mt.macro(conn, SMFIC_MAIL, "i", "4F2A")
    assert(mt.mailfrom(conn, "<ada@example.org>") == nil)
    assert(mt.rcptto(conn, recipient) == nil)
    assert(mt.header(conn, "Subject", "A test") == nil)
    assert(mt.header(conn, "X-Spam-Forged", "No") == nil)
    assert(mt.bodystring(conn, "{GTUBE}\\r\\n") == nil)
    assert(mt.eom(conn) == nil)
end

send("<user@example.test>")
assert(mt.getreply(conn) == SMFIR_ACCEPT, "accepted")
assert(mt.eom_check(conn, MT_HDRINSERT, "X-Spam-Flag", " YES", 0), "flagged")
assert(mt.eom_check(conn, MT_HDRCHANGE, "Subject", " [SPAM] A test"), "tagged")
assert(mt.eom_check(conn, MT_HDRDELETE, "x-spam-forged"), "cleaned")

send("<careful@example.test>")
assert(mt.getreply(conn) == SMFIR_DISCARD, "held")

send("<strict@example.test>")
assert(mt.eom_check(conn, MT_SMTPREPLY, "550", "5.7.1", "Message rejected as spam (id 4F2A)"))
mt.disconnect(conn)
mt.echo("done")
"""


@pytest.mark.parametrize("engine", MILTER_ENGINES)
def test_three_messages_on_one_connection(tmp_path, engine):
    require(shutil.which("miltertest"), "Debian's miltertest package")
    script = tmp_path / "test.lua"
    script.write_text(SCRIPT)
    with Daemon(tmp_path, CONFIG, learner=False, engine=engine) as daemon:
        command = ["miltertest", "-D", f"SOCKET={daemon.socket}", "-s", script]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.stdout, result.stderr) == ("done\n", "")
        assert daemon.metric("errors_total") == 0
