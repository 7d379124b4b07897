"""The ways in which a running Postfix can fail to call us. Each printed fix is run."""

import re
import shutil
import subprocess

import pytest

from tests.support.daemon import SPAM, Daemon, free_port
from tests.support.postfix import PATH, Postfix

PROVEN = "Postfix calls us, as a probe through it showed"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("doctor"), learner=False, tcp=True) as daemon:
        daemon.entry = f"{{ {daemon.socket}, default_action=accept }}"
        yield daemon


def doctor(daemon, postfix):
    return daemon.cli("doctor", "--postfix-config", postfix.config).stdout


def mend(daemon, postfix, problem):
    said = doctor(daemon, postfix)
    (fix,) = re.findall(r"FAULT .*\n +fix: (.*)", said)
    assert (problem in said, "ok       Postfix" in said) == (True, False), said
    subprocess.run(fix, shell=True, check=True, env={"PATH": PATH})
    assert PROVEN in doctor(daemon, postfix)


def test_the_probe_leaves_no_message_behind(daemon):
    counted = daemon.metric("messages_total")
    with Postfix(daemon.entry) as postfix:
        assert PROVEN in doctor(daemon, postfix)
        assert (postfix.run("postqueue", "-j"), postfix.messages()) == ("", [])
        postfix.stop()
        assert "Postfix is not running" in doctor(daemon, postfix)
    assert daemon.metric("messages_total") == counted


def test_no_milters(daemon):
    options = "receive_override_options = no_address_mappings, no_milters"
    with Postfix(daemon.entry, options) as postfix:
        assert b"X-Spam" not in postfix.deliver(SPAM)
        mend(daemon, postfix, "no_milters")
        assert postfix.run("postconf", "-h", "receive_override_options") == "no_address_mappings\n"


def test_listed_twice(daemon):
    with Postfix(f"{daemon.entry} {daemon.socket}") as postfix:
        mend(daemon, postfix, "more than once")


def test_postfixs_own_default_action(daemon):
    """It is tempfail on Debian 12, and shutdown on Debian 13."""
    with Postfix(daemon.socket) as postfix:
        postfix.run("postconf", "-X", "milter_default_action")
        default = postfix.run("postconf", "-h", "milter_default_action").strip()
        mend(daemon, postfix, f"default_action for it is {default}")


def test_milter_maps(daemon):
    def said(table):
        with Postfix(daemon.entry, f"smtpd_milter_maps = {table}") as postfix:
            return doctor(daemon, postfix)

    assert "FAULT    smtpd_milter_maps" in said("inline:{ a=b }, static:DISABLE")
    assert "ok       Postfix is set to call us" in said("inline:{ 127.0.0.1=DISABLE }")
    assert PROVEN in said(f"static:{daemon.socket}")


def test_the_probe_finds_what_the_settings_do_not_show(daemon):
    """A chrooted smtpd cannot resolve the name, though we can."""
    named = daemon.entry.replace("127.0.0.1", "localhost")
    with Postfix(named, chroot=True) as postfix:
        shutil.rmtree(postfix.queue / "etc", ignore_errors=True)  # Debian 13 fills it at the start
        (postfix.queue / "etc").mkdir()
        (postfix.queue / "etc/nsswitch.conf").write_text("hosts: files\n")
        assert "answered a probe without calling us" in doctor(daemon, postfix)


def test_a_submission_service_that_omits_us(daemon):
    submission = "127.0.0.1:submission inet n - n - - smtpd -o smtpd_milters=inet:127.0.0.1:8891"
    with Postfix(daemon.entry) as postfix:
        with (postfix.config / "master.cf").open("a") as master:  # read, but never started
            master.write(submission + "\n")
        assert "FAULT" not in doctor(daemon, postfix)
        daemon.reload('outbound_action = "hold"')
        said = doctor(daemon, postfix)
        daemon.reload("")
    assert 'outbound_action is "hold", but on 127.0.0.1:submission/inet' in said
    assert f"= inet:127.0.0.1:8891, {daemon.entry}'" in said


def test_mail_that_returns_from_a_content_filter_is_not_scored_again(daemon):
    back = f"127.0.0.1:{free_port()} inet n - n - - smtpd -o content_filter="
    with Postfix(daemon.entry, "content_filter = discard:", back) as postfix:
        mend(daemon, postfix, "is scored again")
        assert "no_milters" not in postfix.run("postconf", "receive_override_options")
