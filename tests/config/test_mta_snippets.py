"""The snippets in config/, word for word, in the MTAs that they are for."""

import email
import re
import socketserver
import threading
from pathlib import Path

import pytest

from tests.support.daemon import HAM, SPAM, Daemon, wait_for
from tests.support.exim import Exim
from tests.support.postfix import Postfix
from tests.support.sendmail import SOCKET_PARENT, Sendmail, require_sendmail

CONFIG = Path(__file__).parents[2] / "config"
PACKAGED_SOCKET = "unix:/var/spool/postfix/spamfilterd/milter.sock"
SETTINGS = 'socket_mode = "0666"\ntag_score = 500\n'
FORGED = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=99.0\n" + HAM


def verdict(raw):
    """Each X-Spam header's name, with its values."""
    message = email.message_from_bytes(raw)
    return {name: message.get_all(name) for name in message if name.startswith("X-Spam")}


def assert_filters_and_fails_open(mta, daemon):
    spam, ham = verdict(mta.deliver(SPAM)), verdict(mta.deliver(FORGED))
    assert (spam["X-Spam-Flag"], spam["X-Spam"]) == (["YES"], ["Yes"])
    assert spam["X-Spam-Status"][0].startswith("Yes, score=1000.0 required=")
    assert spam["X-Spam-Level"][0].startswith("*" * 15)
    assert "X-Spam-Flag" not in ham
    assert [status.split(",")[0] for status in ham["X-Spam-Status"]] == ["No"]
    daemon.stop()
    assert verdict(mta.deliver(SPAM)) == {}


@pytest.mark.parametrize("chroot", [True, False])
def test_postfix(tmp_path, chroot):
    with Postfix(main_cf=(CONFIG / "postfix/main.cf").read_text(), chroot=chroot) as postfix:
        (postfix.queue / "spamfilterd").mkdir()
        socket = f"unix:{postfix.queue}/spamfilterd/milter.sock"
        with Daemon(tmp_path, SETTINGS, ["--socket", socket]) as daemon:
            assert_filters_and_fails_open(postfix, daemon)


def test_sendmail(tmp_path):
    require_sendmail()
    snippet = (CONFIG / "sendmail/spamfilterd.mc").read_text()
    with (
        Daemon(tmp_path, SETTINGS, socket_parent=SOCKET_PARENT) as daemon,
        Sendmail(mc=snippet.replace(PACKAGED_SOCKET, daemon.socket)) as sendmail,
    ):
        assert_filters_and_fails_open(sendmail, daemon)


@pytest.fixture
def spamd(tmp_path):
    with Daemon(tmp_path, SETTINGS, spamd="tcp") as daemon:
        yield daemon


@pytest.fixture
def acl():
    return (CONFIG / "exim/acl_check_data.conf").read_text()


def test_exim(spamd, acl):
    with Exim(spamd.spamd, acl) as exim:
        assert b"dkim=pass" not in exim.deliver(b"Authentication-Results: a; dkim=pass\n" + SPAM)
        assert_filters_and_fails_open(exim, spamd)


def optional_statement(acl):
    return re.sub(r"(?m)^#(?=deny|  \w+ =)", "", acl)


def the_manuals_statement(_acl):
    return re.search(r"(?s)    deny\n.*?\n\n", (CONFIG.parent / "docs/spamd.md").read_text())[0]


@pytest.mark.parametrize("rejecting", [optional_statement, the_manuals_statement])
def test_exim_rejects_but_spares_postmaster_and_fails_open(spamd, acl, rejecting):
    spamd.reload(SETTINGS + "reject_score = 500")
    with Exim(spamd.spamd, rejecting(acl)) as exim:
        assert exim.send(SPAM).code == 550
        assert exim.send(SPAM, recipients=["a@example.test", "b@example.test"]).code == 550
        assert exim.send(SPAM, recipients=["postmaster@example.test"]).code == 250
        assert exim.send(SPAM, recipients=["a@example.test", "abuse@example.test"]).code == 250
        spamd.stop()
        assert exim.send(HAM).code == 250


def test_exim_scores_mail_to_very_many(spamd, acl):
    recipients = [f"{number:060}@example.test" for number in range(120)]
    with Exim(spamd.spamd, acl) as exim:
        status = verdict(exim.deliver(SPAM, recipients=recipients))["X-Spam-Status"]
    assert status == ["Yes, score=1000.0 required=500.0"]


def test_exim_keeps_the_old_verdict_in_a_trial_and_invents_none(spamd, acl):
    old = b"Authentication-Results: old.example; none\n" + FORGED
    with Exim(spamd.spamd, acl) as exim:
        spamd.reload(SETTINGS + "observe_only = true")
        delivered = exim.deliver(old)
        assert (verdict(delivered), b"old.example" in delivered) == (verdict(old), True)
        assert " other=spam " in spamd.log
        spamd.reload(SETTINGS + 'recipients."example.test".exempt = true')
        assert verdict(exim.deliver(old)) == {}
        spamd.stop()
        assert verdict(exim.deliver(old)) == verdict(old)


def test_exim_transport_drops_the_verdict(spamd, acl):
    with Exim(spamd.spamd, acl, (CONFIG / "exim/remote_smtp.conf").read_text()) as exim:
        assert verdict(exim.deliver(SPAM)) == {}
    assert spamd.metric("messages_total", verdict="spam") == 1


class MailboxServer(socketserver.StreamRequestHandler):
    """Just enough LMTP to take a message."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                self.server.messages.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"250 ok\r\n")
            if line == b"QUIT\r\n":
                return


def test_postfix_drops_the_verdict_and_nothing_else_from_forwarded_mail(tmp_path):
    """No test MTA relays, so Postfix's delivery client applies the table in its LMTP role."""
    table = CONFIG / "postfix/spamfilterd-forwarded.regexp"
    attached = b"MIME-Version: 1.0\nContent-Type: message/rfc822\n\n"
    attached += b"X-Spam-Flag: NO\n" + SPAM
    with (
        Daemon(tmp_path, SETTINGS) as daemon,
        socketserver.UnixStreamServer(str(daemon.sockets / "lmtp"), MailboxServer) as server,
        Postfix(
            daemon.socket,
            f"virtual_transport = lmtp:unix:{server.server_address}",
            f"lmtp unix - - n - - lmtp -o lmtp_header_checks=regexp:{table}",
        ) as postfix,
    ):
        Path(server.server_address).chmod(0o666)
        server.messages = []
        threading.Thread(target=server.handle_request, daemon=True).start()
        postfix.send(attached)
        (copy,) = wait_for(lambda: server.messages, "the delivery")
        assert daemon.metric("messages_total", verdict="spam") == 1
    assert verdict(copy) == {}
    assert b"\r\n\r\nX-Spam-Flag: NO\r\n" in copy
