"""`spamfilter doctor` on real MTA settings. Where it prints a command, the command must work."""

import os
import re
import subprocess
import time

import pytest

from spamfilterd.admin.doctor.postfix import check_postfix
from spamfilterd.admin.doctor.postfix_config import PostfixConfig, find_postconf
from spamfilterd.admin.doctor.sendmail import check_sendmail
from spamfilterd.admin.doctor.sockets import check_exposure
from spamfilterd.admin.doctor.verifier import check_verifier
from spamfilterd.settings.address import parse_address
from tests.support.daemon import SPAM, Daemon, spamfilter
from tests.support.postfix import PATH, Postfix
from tests.support.require import require
from tests.support.scoring import make_engine
from tests.support.sendmail import Sendmail

VERIFYING = {"trusted_verifiers": ("mx.example.test",)}
SOUND = "RemoveARAll yes\nAlwaysAddARHeader yes\n"
TCP = "inet:127.0.0.1:8894"  # only ever compared, never connected to
ACCEPTING = f"{{ {TCP}, default_action=accept }}"


def test_the_printed_fixes_make_a_chrooted_postfix_filter(tmp_path):
    postfix = Postfix(chroot=True)
    folder = postfix.queue / "filter"
    folder.mkdir(0o700)
    socket = f"unix:{folder}/milter.sock"
    # The usual mistake: the path as it is outside the chroot.
    postfix.run("postconf", "-e", f"smtpd_milters = {socket}")
    with postfix, Daemon(tmp_path, args=["--socket", socket], learner=False) as daemon:
        before = (postfix.config / "main.cf").read_bytes()
        result = daemon.cli("doctor", "--postfix-config", postfix.config)
        assert (postfix.config / "main.cf").read_bytes() == before
        assert result.returncode == 1
        assert f"a probe through {socket} got a verdict" in result.stdout
        assert "smtpd is chrooted" in result.stdout
        assert f"the user postfix cannot enter {folder}" in result.stdout
        for fix in re.findall(r"fix: (.*)", result.stdout):
            subprocess.run(fix, shell=True, check=True, env={"PATH": PATH})
        result = daemon.cli("doctor", "--postfix-config", postfix.config)
        assert (result.returncode, "FAULT" in result.stdout) == (0, False)
        assert b"X-Spam-Flag: YES" in postfix.deliver(SPAM)
        assert daemon.metric("messages_total") == 1

        (folder / "milter.sock").chmod(0o600)
        assert (
            "may not write to the socket"
            in daemon.cli("doctor", "--postfix-config", postfix.config).stdout
        )


def test_a_daemon_that_is_down(tmp_path):
    (tmp_path / "settings").write_text(
        f'verify = false\nsocket = "unix:{tmp_path}/s"\nallow = ["bank.example"]'
    )
    (tmp_path / "sendmail.cf").touch()
    result = spamfilter(
        "doctor", "--config", tmp_path / "settings", "--state-dir", tmp_path,
        "--sendmail-config", tmp_path / "sendmail.cf",
    )  # fmt: skip
    assert result.returncode == 1
    assert result.stderr == f"Error: faults found: {result.stdout.count('FAULT')}\n"
    for problem in ("can never match", "no daemon is running", "failed: No such file", "not list"):
        assert problem in result.stdout


@pytest.fixture
def diagnose(tmp_path):
    require(find_postconf(), "Debian's postfix package")

    def diagnose(main, master="smtp inet n - y - - smtpd", ours=TCP, **settings):
        for name, text in (
            ("main.cf", f"compatibility_level = 3.6\nmilter_default_action = tempfail\n{main}"),
            ("master.cf", master),
        ):
            (tmp_path / name).write_text(text + "\n")
            os.utime(tmp_path / name, (time.time() - 60,) * 2)
        config = PostfixConfig(find_postconf(), tmp_path)
        return check_postfix(config, make_engine(**settings), parse_address(ours))

    return diagnose


@pytest.mark.parametrize(
    ("main", "settings"),
    [
        (f"smtpd_milters = {ACCEPTING}", {}),
        ("ours = inet:localhost:8894\nsmtpd_milters = $ours\nmilter_default_action = accept", {}),
        (f"smtpd_milters = {TCP}", {"on_error": "tempfail"}),
        (f"smtpd_milters = inet:localhost:8891 {ACCEPTING}", VERIFYING),
        (f"smtpd_milters = inet:localhost:11332, {ACCEPTING}", {"observe_only": True}),
    ],
)
def test_sound_postfix_settings(diagnose, main, settings):
    assert diagnose(main, **settings) == []


@pytest.mark.parametrize(
    ("milters", "settings", "problem", "mended"),
    [
        ("inet:a:1", {}, "does not list our socket", f"inet:a:1, {ACCEPTING}"),
        (f"{TCP}, inet:a:1", {}, "default_action for it is tempfail", f"{ACCEPTING}, inet:a:1"),
        (f"{ACCEPTING} unix:opendkim/s", VERIFYING, "runs after", f"unix:opendkim/s, {ACCEPTING}"),
        (
            f"{ACCEPTING} unix:rspamd",
            {"observe_only": True},
            "runs after",
            f"unix:rspamd, {ACCEPTING}",
        ),
    ],
)
def test_a_fix_keeps_the_other_milters(diagnose, milters, settings, problem, mended):
    (finding,) = diagnose(f"smtpd_milters = {milters}", **settings)
    assert problem in finding.problem
    assert f"'smtpd_milters = {mended}'" in finding.fix


@pytest.mark.parametrize(
    ("more", "settings", "problem"),
    [
        ("", VERIFYING, "no verifier runs before"),
        (" inet:localhost:11332", {}, "filters spam too"),
        ("\nsmtpd_proxy_filter = 127.0.0.1:10024", {}, "hides the header"),
        ("\nmilter_protocol = 2", {}, "below 6"),
    ],
)
def test_other_postfix_faults(diagnose, more, settings, problem):
    (finding,) = diagnose(f"smtpd_milters = {ACCEPTING}{more}", **settings)
    assert problem in finding.problem


def test_master_cf_overrides_count_on_port_25_alone(diagnose):
    main, off = f"smtpd_milters = {ACCEPTING}", " inet n - y - - smtpd -o smtpd_milters="
    assert diagnose(main, f"smtp inet n - y - - smtpd\nsubmission{off}") == []
    (finding,) = diagnose(main, f"smtp{off}")
    assert "-P 'smtp/inet/smtpd_milters=$spamfilterd_smtpd_milters'" in finding.fix


def test_a_socket_outside_the_chroot_must_move(diagnose, tmp_path):
    ours = "unix:/nonexistent/milter.sock"
    main = f"queue_directory = {tmp_path}\nsmtpd_milters = {{ {ours}, default_action=accept }}"
    assert diagnose(main, "smtp inet n - n - - smtpd", ours) == []
    (finding,) = diagnose(main, ours=ours)
    assert f'socket = "unix:{tmp_path}/spamfilterd/milter.sock"' in finding.fix


def test_sendmail():
    def problems(ours, **settings):
        findings = check_sendmail(sendmail.config, make_engine(**settings), parse_address(ours))
        return " ".join(finding.problem for finding in findings)

    with Sendmail("unix:/run/sfd-absent.sock") as sendmail:
        assert problems("unix:/run/sfd-absent.sock", on_error="tempfail") == ""
        assert "F=T makes Sendmail" in problems("unix:/run/sfd-absent.sock")
        assert "no verifier runs before" in problems("unix:/run/sfd-absent.sock", **VERIFYING)
        assert re.search("does not list .* /tmp, which is world-writable", problems("unix:/tmp/s"))


@pytest.mark.parametrize(
    ("text", "fixes"),
    [
        (SOUND, []),
        ("RemoveARAll yes", ["AlwaysAddARHeader yes"]),
        ("# RemoveARAll yes\nalwaysaddarheader True", ["RemoveARAll yes"]),
        (SOUND + "Mode s\nKeepAuthResults yes", ["Mode sv", "KeepAuthResults no"]),
        (SOUND + "AuthservID dkim.example", ['["dkim.example"]', "names mx.example.test"]),
        (None, ["deletes each incoming one"]),
    ],
)
def test_the_verifier_must_delete_forged_results(tmp_path, text, fixes):
    path = tmp_path / "opendkim.conf"
    if text:
        path.write_text(text)
    findings = check_verifier(path, make_engine(**VERIFYING), "mx.example.test")
    assert all(fix in finding.fix for fix, finding in zip(fixes, findings, strict=True))
    assert list(check_verifier(path, make_engine(), "mx.example.test")) == []


def test_a_socket_open_to_the_network_is_a_warning():
    assert [finding.is_fault for finding in check_exposure(parse_address("0.0.0.0:1"))] == [False]
    assert list(check_exposure(parse_address(TCP))) == []
