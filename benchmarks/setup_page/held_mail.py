"""The quarantine and the console, under the packaged unit and its sandbox."""

import json
import re
import urllib.request
from urllib.parse import urlencode

from benchmarks.load.container import Container
from benchmarks.setup_page.server import SEND, SETTINGS, check
from tests.support.namespaces import in_network_of

CONSOLE = "http://127.0.0.1:8895"
INBOX = "/home/admin/Maildir/new"
PAGES = ("/", "/quarantine", "/history", "/lists", "/labels", "/models", "/try", "/journal")


class Visitor:
    """An admin who is signed in to the console. Any status but 200 raises HTTPError."""

    def __init__(self, server: Container) -> None:
        self._server, self._csrf = server, ""
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        token = re.findall(r"token=(\S+)", server.run("spamfilter console-link"))[0]
        self.open(f"/sign-in?token={token}")
        self.open("/sign-in", token=token)

    def open(self, path: str, **form: str) -> str:
        body = urlencode({"csrf": self._csrf, **form}).encode() if form else None
        with in_network_of(
            self._server.init, lambda: self._opener.open(CONSOLE + path, body, 60)
        ) as response:
            text: str = response.read().decode()
        if token := re.search(r'name="csrf" value="(\w+)"', text):
            self._csrf = token[1]
        return text


def hold(server: Container) -> str:
    """Send spam, and return the id of its held copy."""
    server.run(f"rm -f {INBOX}/*\n{SEND.format('spam.eml')}")
    (line,) = server.run("spamfilter quarantine list --json 2>/dev/null").splitlines()
    server.run(f'test -z "$(ls {INBOX})"')
    return str(json.loads(line)["id"])


def await_release(server: Container, claim: str) -> None:
    server.eventually(f"grep -rq ^X-Spam-Released {INBOX}")
    print(f"ok: {claim}", flush=True)


def check_held_mail(server: Container) -> None:
    server.run(
        f"sed -i '1i quarantine_score = 10.0\\nconsole = \"127.0.0.1:8895\"' {SETTINGS}\n"
        "systemctl restart spamfilterd"
    )
    server.run(f"spamfilter quarantine release {hold(server)}")
    await_release(server, "spam is held and listed, and the command releases it to the inbox")

    held = hold(server)
    check(server, "doctor finds the way back", "spamfilter doctor | grep 'ok.*can be released'")
    server.run("spamfilter quarantine digest")
    server.eventually(f"grep -rqi '^Subject:.*held' {INBOX}")
    print("ok: a digest reaches the user")

    server.eventually("grep -q ':22BF 00000000:0000 0A' /proc/net/tcp")  # port 8895 listens
    visitor = Visitor(server)
    for page in PAGES:
        assert "Sign out" in visitor.open(page), page
    assert "GTUBE" in visitor.open(f"/quarantine/{held}")
    visitor.open("/quarantine", do=f"release:{held}")
    await_release(server, f"the console shows its {len(PAGES)} pages, and releases held mail")
    check(
        server,
        "none of that logs an error, or leaves a file that the daemon does not own",
        "if journalctl -u spamfilterd -g 'Traceback|Error'; then exit 1; fi\n"
        'test -z "$(find /var/lib/spamfilterd ! -user spamfilterd)"',
    )
    server.run(f"sed -i 1,2d {SETTINGS}; systemctl restart spamfilterd")
