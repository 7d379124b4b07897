"""The installed package through its life: reload, watchdog, training, upgrade and removal."""

from benchmarks.load.container import Container
from benchmarks.setup_page.server import (
    INVENTED_MAIL,
    MAIN_PID,
    SETTINGS,
    SOCKET,
    SPAMD,
    STORE,
    check,
    check_filtering,
    delivered,
)

UPGRADE = "apt-get install ./spamfilterd_*.deb"  # as the manual has it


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
        "the manual is where the unit and the man page say, beside what the README links to",
        "test -s $(systemctl show -P Documentation spamfilterd | grep -o '/usr/[^ \"]*')\n"
        "test -s $(man spamfilterd | grep -o '/usr/share/doc/.*md')\n"
        "cd /usr/share/doc/spamfilterd\n"
        "ls CHANGELOG.md $(grep -oE '[(](docs|models)/[^)#]+' README.md | cut -c2-)",
    )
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
        "socket_group works inside the sandbox",
        f"sed -i '1i socket_group = \"mail\"' {SETTINGS}; systemctl restart spamfilterd\n"
        f"test $(stat -c %G {SOCKET}) = mail\n"
        f"sed -i 1d {SETTINGS}; systemctl restart spamfilterd",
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


def upgrade_from_earlier(server: Container) -> None:
    """From an earlier release that has labels, a model and settings of its own."""
    server.run(
        "apt-get install -y ./earlier.deb\n"
        f"sed -i '1i reject_contact = \"help@example.test\"' {SETTINGS}\n"
        f"{INVENTED_MAIL}\nspamfilter train --ham ham --spam spam"
    )
    labels = "spamfilter ledger list --json --limit 1000 2>/dev/null | wc -l"
    before = server.run(labels)
    earlier = server.run("spamfilter --version")
    # The Enter key takes the default answers: go on, and keep the settings file.
    server.run(f"yes '' | env -u DEBIAN_FRONTEND {UPGRADE}")
    assert server.run("spamfilter --version") != earlier
    assert server.run(labels) == before and int(before) >= 600
    check(
        server,
        "an upgrade from the earlier release keeps its labels, its model and the settings",
        f"spamfilter health; spamfilter check | grep ', store)'; grep help@ {SETTINGS}\n"
        f"test -s {STORE}/before-upgrade.sqlite; test -s {SETTINGS}.dpkg-dist\n"
        f"sed -i 1d {SETTINGS}; rm earlier.deb",
    )
