"""Follow docs/setup.md word for word with a .deb, in a throw-away root under a real systemd.

Every `sh` block of the page runs as it stands, against Debian's stock, chrooted Postfix. Then the
service is put through its life: reload, watchdog, training, upgrade, removal and purge. With
--upgrade-from, that package is set up and taught first, and the page is then followed over it.
Each check prints a line; the first that fails ends the run.
Needs root, debootstrap and systemd-container.
"""

import argparse
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.load.container import Container, booted, prepare
from tests.support.daemon import HAM, SPAM
from tests.support.dns import PrivateDns
from tests.support.namespaces import in_network_of
from tests.support.signing import key_records, sign

PAGE = Path(__file__).parents[1] / "docs/setup.md"
SETTINGS = "/etc/spamfilterd/spamfilterd.toml"
SOCKET = "/var/spool/postfix/spamfilterd/milter.sock"
SPAMD = "/run/spamfilterd/spamd.sock"
STORE = "/var/lib/spamfilterd/store"
MAIN_PID = "systemctl show -P MainPID spamfilterd"
RECORDS = key_records("example.org")
# The server as its admin had it before: Dovecot delivers, and postmaster's mail goes to a user.
SERVER = """
rm -f /etc/resolv.conf; echo 'nameserver 127.0.0.1' >/etc/resolv.conf
adduser --quiet --disabled-password --gecos '' admin
echo 'root: admin' >>/etc/aliases; newaliases
postconf mailbox_command=/usr/lib/dovecot/dovecot-lda inet_protocols=ipv4
echo admin:horse | chpasswd
case $(dovecot --version) in
2.3*) echo 'mail_location = maildir:~/Maildir' ;;
*) printf '%s\\n' 'mail_driver = maildir' 'mail_path = ~/Maildir' 'mail_inbox_path = ~/Maildir' ;;
esac >/etc/dovecot/local.conf
systemctl restart postfix dovecot
"""
SEND = """python3 -c 'import smtplib, sys
smtplib.SMTP("localhost").sendmail("postmaster", "postmaster", sys.stdin.read())' <{}"""
MOVE_TO_JUNK = """python3 -c 'import imaplib
client = imaplib.IMAP4("localhost")
client.login("admin", "horse"), client.select("INBOX")
assert client.uid("MOVE", "*", "Junk")[0] == "OK"'"""
LESSON = b"From: ada@example.org\nSubject: Re: the circle\n\nThanks, I will bring the thimbles.\n"
INVENTED_MAIL = """
mkdir -p ham spam
for n in $(seq 300); do
    printf 'Subject: agenda %s\\n\\nMeeting %s, item %s\\n' $n $((n * 7)) $((n % 9)) >ham/$n
    printf 'Subject: prize %s\\n\\nClaim $%s, winner %s\\n' $n $((n * 11)) $((n % 9)) >spam/$n
done
"""


def check(server: Container, claim: str, script: str) -> None:
    server.run(script)
    print(f"ok: {claim}", flush=True)


def delivered(server: Container, name: str, folder: str = "") -> str:
    """Send /root/NAME over SMTP, and return the copy that arrives in `folder`."""
    new = f"/home/admin/Maildir/{folder}/new"
    server.run(f"rm -f {new}/*\n{SEND.format(name)}")
    server.eventually(f'test -n "$(ls {new})"')
    return server.run(f"cat {new}/*")


def check_filtering(server: Container, when: str) -> None:
    ham = delivered(server, "ham.eml")
    assert "X-Spam-Status: No" in ham and "dkim=pass header.d=example.org" in ham
    assert "X-Spam-Flag: YES" in delivered(server, "spam.eml", ".Junk")
    print(f"ok: ham is verified and reaches the inbox, and spam Junk, {when}", flush=True)


def follow_the_page(server: Container) -> None:
    install, *rest = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE.read_text())
    configuration = "cat /etc/postfix/*.cf | cksum"
    before, began = server.run(configuration), time.monotonic()
    server.run(install)
    assert server.run(configuration) == before
    print("ok: installing leaves Postfix's configuration alone")
    for block in rest:
        server.run(block)
    print(f"ok: the page's {1 + len(rest)} blocks ran in {time.monotonic() - began:.0f} s")
    server.run("apt-get install -y python3")  # not before: the package must do without
    server.eventually("grep -rq '^X-Spam-Flag: YES' /home/admin/Maildir")
    check_filtering(server, "after the page")
    print(f"Postfix's chroot: {server.run('postconf -Fh smtp/inet/chroot')}", end="")
    check(
        server,
        "doctor proves that Postfix calls us, and finds Dovecot sound",
        "spamfilter doctor | tee said; grep 'a probe through it' said; grep 'ok.*Dovecot' said",
    )
    server.run(SEND.format("lesson.eml"))
    server.eventually("grep -rq thimbles /home/admin/Maildir")
    server.run(f"grep -rL thimbles /home/admin/Maildir/new | xargs -r rm\n{MOVE_TO_JUNK}")
    server.run("spamfilter ledger list --user admin | grep spam")
    print("ok: a user's move into Junk is learnt")
    server.eventually(
        "promtool query instant http://127.0.0.1:9090 spamfilterd_healthy | grep '> 1'"
    )
    print("ok: Prometheus scrapes the daemon")


def check_the_package(server: Container) -> None:
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{SOCKET}')"
    check(
        server,
        "Postfix's user reaches the socket; others reach neither it nor the store",
        f'runuser -u postfix -- python3 -c "{connect}"\n'
        f'runuser -u admin -- python3 -c "{connect}" 2>&1 | grep PermissionError\n'
        f"runuser -u admin -- ls {STORE} 2>&1 | grep 'Permission denied'",
    )
    check(server, "man pages", "man spamfilter | grep -- --ham; man spamfilterd | grep -- --socket")
    check(
        server,
        "completion",
        "bash -c '. /usr/share/bash-completion/completions/spamfilter\n"
        "COMP_WORDS=(spamfilter doc)\n"
        "COMP_CWORD=1; _spamfilter_completion spamfilter; echo $COMPREPLY' | grep doctor",
    )
    print(server.run("systemd-analyze security --threshold=20 spamfilterd | tail -n 1"), end="")


def check_the_service(server: Container) -> None:
    pid = server.run(MAIN_PID)
    check(
        server,
        "a reload fails on bad settings, and succeeds on good ones",
        f"sed -i '1i tag_scor = 4' {SETTINGS}\n"
        "if systemctl reload spamfilterd; then exit 1; fi\n"
        f"sed -i '1c spamd = \"inet:127.0.0.1:783\"' {SETTINGS}\n"
        "systemctl reload spamfilterd",
    )
    assert server.run(MAIN_PID) == pid
    server.run(f"kill -STOP {pid}")
    server.eventually(f'test "$({MAIN_PID})" != {pid.strip()}', 300)
    server.eventually("systemctl -q is-active spamfilterd")
    check(server, "the watchdog restarts a frozen daemon", "journalctl -u spamfilterd -g Watchdog")
    check(
        server,
        "spamd answers on port 783",
        "python3 -c \"import socket; s = socket.create_connection(('127.0.0.1', 783))\n"
        "s.send(b'PING SPAMC/1.5\\r\\n\\r\\n'); assert b'PONG' in s.recv(99)\"",
    )
    check(
        server,
        "spamd_group works inside the sandbox",
        f"adduser spamfilterd mail; sed -i '1c spamd = \"unix:{SPAMD}\"' {SETTINGS}\n"
        f"sed -i '1i spamd_group = \"mail\"' {SETTINGS}; systemctl restart spamfilterd\n"
        f"test $(stat -c %G {SPAMD}) = mail",
    )
    check(
        server,
        "we start before Postfix",
        "unit=$(ps -o unit= -C master); systemctl show -P After $unit | grep spamfilterd",
    )
    server.run(f"{INVENTED_MAIL}\nspamfilter learn ham ham; spamfilter learn spam spam")
    server.eventually("spamfilter model list --json | grep -v starter | grep '\"passed\"'", 400)
    print("ok: the daemon refits a model by itself, inside its sandbox")
    check(
        server,
        "root trains into the store, and with a classic method",
        "spamfilter train --ham ham --spam spam; spamfilter check\n"
        "spamfilter train --ham ham --spam spam --algorithm classic-svm --output classic.model\n"
        'test -z "$(find /var/lib/spamfilterd ! -user spamfilterd)"',
    )
    # A model of that invented mail knows nothing of the messages that the later checks send.
    server.run("spamfilter model activate starter")


def check_upgrade_and_removal(server: Container) -> None:
    pid = server.run(MAIN_PID)
    check(
        server,
        "an upgrade backs the store up, keeps the settings and restarts the daemon",
        f"dpkg -i spamfilterd_*.deb; test -s {STORE}/before-upgrade.sqlite\n"
        f"grep '^spamd = ' {SETTINGS}; test $({MAIN_PID}) != {pid}",
    )
    check_filtering(server, "after an upgrade")
    check(
        server,
        "removal keeps the store, and leaves no program",
        f"apt-get remove -y spamfilterd; test -s {STORE}/ledger.sqlite\n"
        "test ! -e /usr/lib/spamfilterd",
    )
    assert "X-Spam" not in delivered(server, "spam.eml")
    print("ok: mail flows after removal")
    server.run("apt-get install -y ./spamfilterd_*.deb")
    check_filtering(server, "after installing again")
    check(server, "a purge deletes the store", f"apt-get purge -y spamfilterd; test ! -e {STORE}")


def upgrade(server: Container) -> None:
    """From an earlier release that has labels, a model and settings of its own."""
    server.run(
        "apt-get install -y ./earlier.deb\n"
        f"sed -i '1i reject_contact = \"help@example.test\"' {SETTINGS}\n"
        f"{INVENTED_MAIL}\nspamfilter train --ham ham --spam spam"
    )
    labels = "spamfilter ledger list --json --limit 1000 2>/dev/null | wc -l"
    before = server.run(labels)
    server.run("dpkg -i --force-confold spamfilterd_*.deb")
    assert server.run(labels) == before and int(before) >= 600
    check(
        server,
        "an upgrade from the earlier release keeps its labels, its model and the settings",
        f"spamfilter health; spamfilter check | grep ', store)'; grep help@ {SETTINGS}\n"
        f"sed -i 1d {SETTINGS}; rm earlier.deb",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.setup_page", description=__doc__)
    parser.add_argument("package", type=Path, help="from scripts/build-deb")
    parser.add_argument("--release", choices=("bookworm", "trixie"), default="bookworm")
    parser.add_argument("--upgrade-from", type=Path, metavar="DEB", help="an earlier release")
    parser.add_argument("--root", type=Path, help="where to keep the clean root")
    args = parser.parse_args()
    clean = args.root or Path(f"/var/cache/spamfilterd-clean-{args.release}")
    prepare(clean, args.release)
    with booted(clean) as server, ExitStack() as stack:
        # The root has no network but its loopback, where this server stands in for a resolver.
        in_network_of(server.init, lambda: stack.enter_context(PrivateDns(RECORDS, port=53)))
        shutil.copy(args.package, server.root / "root")
        # The Date is not signed, because Postfix adds one to mail from loopback.
        signed = sign(HAM, "example.org", fields=("from", "to", "subject"))
        (server.root / "root/ham.eml").write_bytes(signed)
        (server.root / "root/spam.eml").write_bytes(SPAM)
        (server.root / "root/lesson.eml").write_bytes(LESSON)
        server.run(SERVER)
        if args.upgrade_from:
            shutil.copy(args.upgrade_from, server.root / "root/earlier.deb")
            upgrade(server)
        follow_the_page(server)
        if args.upgrade_from:
            return
        check_the_package(server)
        check_the_service(server)
        check_upgrade_and_removal(server)


if __name__ == "__main__":
    main()
