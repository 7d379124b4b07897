"""What the checks share. A check that fails raises RuntimeError or AssertionError."""

from benchmarks.load.container import HOST, Container

SETTINGS = "/etc/spamfilterd/spamfilterd.toml"
SOCKET = "/var/spool/postfix/spamfilterd/milter.sock"
SPAMD = "/run/spamfilterd/spamd.sock"
STORE = "/var/lib/spamfilterd/store"
MAIN_PID = "systemctl show -P MainPID spamfilterd"
SEND = f"""python3 -c 'import smtplib, sys
smtplib.SMTP("localhost").sendmail("postmaster", "admin@{HOST}", sys.stdin.read())' <{{}}"""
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
