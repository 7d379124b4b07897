"""Follow docs/setup.md word for word with a .deb, in a throw-away root under a real systemd.

Every `sh` block of the page runs as it stands, against Debian's stock, chrooted Postfix. Then the
service is put through its life: held mail, the console, reload, watchdog, training, upgrade,
removal and purge. With --upgrade-from, that package is set up and taught first, and the
page is then followed over it. Each check prints a line; the first that fails ends the run.
Needs root, debootstrap and systemd-container.
"""

import argparse
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.load.container import Container, booted, prepare
from benchmarks.setup_page.held_mail import check_held_mail
from benchmarks.setup_page.server import SEND, check, check_filtering
from benchmarks.setup_page.service import (
    check_the_package,
    check_the_service,
    check_upgrade_and_removal,
    upgrade_from_earlier,
)
from tests.support.daemon import HAM, SPAM
from tests.support.dns import PrivateDns
from tests.support.namespaces import in_network_of
from tests.support.signing import key_records, sign

PAGE = Path(__file__).parents[2] / "docs/setup.md"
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
MOVE_TO_JUNK = """python3 -c 'import imaplib
client = imaplib.IMAP4("localhost")
client.login("admin", "horse"), client.select("INBOX")
assert client.uid("MOVE", "*", "Junk")[0] == "OK"'"""
LESSON = b"From: ada@example.org\nSubject: Re: the circle\n\nThanks, I will bring the thimbles.\n"


def commands(page: str) -> list[str]:
    return re.findall(r"(?ms)^```sh\n(.*?)^```", page)


def follow_the_page(server: Container) -> None:
    install, *rest = commands(PAGE.read_text())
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
        "spamfilter doctor | tee said; grep 'a probe through it' said; grep 'ok.*Dovecot' said\n"
        "if grep -v ^ok said; then exit 1; fi",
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


def replace_the_files_for_dovecot_23(server: Container) -> None:
    """As an admin must do who has upgraded from Debian 12."""
    server.run(
        "cp /usr/share/spamfilterd/dovecot/*.conf /etc/dovecot/conf.d/\n"
        "spamfilter doctor | grep 'Dovecot cannot start'"
    )
    section = PAGE.with_name("package.md").read_text().partition("## Upgrading Debian")[2]
    server.run(commands(section)[0])
    check_filtering(server, "after the steps for an upgrade of Debian")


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
            upgrade_from_earlier(server)
        follow_the_page(server)
        if args.release == "trixie":
            replace_the_files_for_dovecot_23(server)
        check_the_package(server)
        check_held_mail(server)
        if args.upgrade_from:
            return
        check_the_service(server)
        check_upgrade_and_removal(server)


if __name__ == "__main__":
    main()
