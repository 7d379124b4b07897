"""A trial beside real Amavis, set up by doctor's own fix."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.daemon import HAM, SPAM, Daemon, free_port, is_listening, wait_for
from tests.support.postfix import PATH, Postfix
from tests.support.require import require

PROGRAM = shutil.which("amavisd", path=PATH)
# It asks no DNS, and hands mail only to the Postfix that it came from.
AMAVIS = """
use strict;
($daemon_user, $daemon_group, $max_servers) = ('nobody', 'nogroup', 1);
$MYHOME = $TEMPBASE = $helpers_home = '{home}';
($do_syslog, $logfile, $enable_db, $unix_socketname) = (0, '{home}/log', 0, undef);
($myhostname, $mydomain, @local_domains_maps) = ('mx.example.test', 'example.test', 1);
($inet_socket_bind, $inet_socket_port) = ('127.0.0.1', {port});
$forward_method = $notify_method = 'smtp:[127.0.0.1]:{back}';
($sa_local_tests_only, $enable_dkim_verification, $enable_dkim_signing) = (1, 0, 0);
($bypass_decode_parts, @bypass_virus_checks_maps) = (1, 1);
($sa_tag_level_deflt, $sa_tag2_level_deflt, $final_spam_destiny) = (undef, 100, D_PASS);
1;
"""
# As in Amavis's README.postfix. The test Postfix has no SMTP client, so it hands over by LMTP.
MASTER = """
amavis unix - - n - 1 lmtp -o lmtp_send_xforward_command=yes -o lmtp_host_lookup=native
127.0.0.1:{back} inet n - n - - smtpd -o content_filter=
  -o receive_override_options=no_header_body_checks,no_unknown_recipient_checks,no_milters
"""


@contextmanager
def amavis(home, port, back):
    home.mkdir()
    shutil.chown(home, "nobody", "nogroup")
    config = home.with_name("amavisd.conf")
    config.write_text(AMAVIS.format(home=home, port=port, back=back))
    with subprocess.Popen([PROGRAM, "-c", config, "foreground"], cwd=home) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_listening(port), "Amavis")
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def test_a_trial_logs_the_verdicts_of_amavis_beside_ours(tmp_path):
    require(PROGRAM, "Debian's amavisd-new package")
    port, back = free_port(), free_port()
    main = f"content_filter = amavis:inet:127.0.0.1:{port}"
    with (
        Daemon(tmp_path, "observe_only = true", tcp=True, learner=False) as daemon,
        Postfix("", main, MASTER.format(back=back)) as postfix,
        amavis(postfix.directory / "amavis", port, back),
    ):
        said = daemon.cli("doctor", "--postfix-config", postfix.config).stdout
        for fix in re.findall(r"fix: (.*)", said):
            subprocess.run(fix, shell=True, check=True, env={"PATH": PATH})
        assert "Postfix calls us" in daemon.cli("doctor", "--postfix-config", postfix.config).stdout
        assert b"X-Spam-Flag: YES" in postfix.deliver(SPAM)
        assert b"spamfilterd" not in postfix.deliver(HAM)
        logged = re.findall(r"verdict=(\w+) .* other=(\w+)", daemon.log)
        assert logged == [("spam", "spam"), ("ham", "ham")]
