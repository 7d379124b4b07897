"""The console of a real daemon behind a real Postfix, over HTTP and in Chromium."""

import html
import http.client
import re
import time
from email.message import EmailMessage
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest

from spamfilterd.admin import actors, history, labels, lists, models, sign_in
from spamfilterd.admin.actors import user_actor
from spamfilterd.admin.quarantine import copies
from spamfilterd.console.app import FOR_USERS, PUBLIC, create_app
from spamfilterd.mail.message import GTUBE
from spamfilterd.model.file import starter_path
from tests.support.browser import Browser
from tests.support.daemon import HAM, free_port, wait_for
from tests.support.quarantine import ADMIN, holding_site, spam

PREFIX = "/spam"  # as behind a reverse proxy
HOSTILE = "\"'><x-evil onload=1>{{7*7}}\u202e</textarea>"
ANN, BOB = user_actor("ann@example.test"), user_actor("bob@example.test")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    config = f'console = "{address}"\nconsole_url = "http://{address}{PREFIX}"\n'
    with holding_site(tmp_path_factory.mktemp("console"), config) as running:
        yield running


class Visitor:
    def __init__(self, site, actor=None):
        self._address, self.cookies, self.csrf = site.store.settings.console, {}, ""
        if actor:
            token = sign_in.make_link(site.store, actor).partition("token=")[2]
            self.get(f"/sign-in?token={token}")
            assert self.post("/sign-in", token=token)[0] == 303
            self.get("/lists")

    def get(self, path):
        return self._request("GET", path, None)

    def post(self, path, **form):
        return self._request("POST", path, urlencode({"csrf": self.csrf, **form}))

    def _request(self, method, path, body):
        connection = http.client.HTTPConnection(self._address, timeout=60)
        headers = {
            "Cookie": "; ".join(map("=".join, self.cookies.items())),
            "Content-Type": "application/x-www-form-urlencoded",
        }
        connection.request(method, PREFIX + path, body, headers)
        with connection.getresponse() as response:
            self.headers, text = response.headers, response.read().decode()
        connection.close()
        for cookie in self.headers.get_all("Set-Cookie", []):
            self.cookies.update([cookie.partition(";")[0].split("=", 1)])
        if token := re.search(r'name="csrf" value="(\w+)"', text):
            self.csrf = token[1]
        return response.status, text


def hold(site, raw, *recipients):
    """The copies, once the history has the message too."""
    held = copies.named(site.store, ADMIN, site.mta.send(raw, recipients=recipients).queue_id)
    wait_for(lambda: history.entry(site.store, held[0].message), "the history")
    return held


def test_from_hold_to_inbox_by_digest_and_keyboard(site, tmp_path):
    hold(site, spam("The lost invoice"), "cy@example.test")
    assert site.daemon.cli("quarantine", "digest").returncode == 0
    (digest,) = site.awaited("cy@example.test")
    link = html.unescape(re.search(r'href="(.*?)"', digest.get_body(["html"]).get_content())[1])
    with Browser(tmp_path) as browser:
        browser.visit(link)  # as a link scanner would
        browser.call("Network.clearBrowserCookies")
        browser.visit(link)
        browser.press("Sign in")
        browser.press("The lost invoice")
        assert "GTUBE test string" in browser.text
        browser.resize(360, 640)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        browser.press("Release to the inbox")
        assert "Released to cy@example.test" in browser.text
        browser.visit(link)
        assert "This link has expired" in browser.text
    (message,) = [one for one in site.awaited("cy@example.test", 2) if "held" not in one["Subject"]]
    assert (message["Subject"], message["X-Spam-Flag"]) == ("The lost invoice", None)
    deeds = [change.deed for change in actors.changes(site.store, 9) if "cy@" in change.actor]
    assert deeds[-1] == "signed in" and deeds[-2].startswith("released ")
    assert "token=" not in site.daemon.log


def test_a_user_can_neither_see_nor_act_on_what_is_another_s(site):
    (bobs,) = hold(site, spam("Private matter"), "bob@example.test")
    shared = hold(site, spam("For both"), "ann@example.test", "bob@example.test")
    lists.add(site.store, BOB, "private@example.org", blocked=True)
    labels.teach_one(site.store, BOB, HAM.replace(b"Re: notes", b"Private notes"), spam=True)
    (label,) = labels.newest(site.store, labels.select(BOB.user), 9)
    names = [
        bobs.id,
        bobs.message,
        bobs.queue_id,
        *(one.id for one in shared if one.owner == BOB.user),
    ]
    lookalikes = ["ob@example.test", "bob@example.tes", "b_b@example.test", "bob@sub.example.test"]
    for actor in [ANN, *map(user_actor, lookalikes)]:
        visitor = Visitor(site, actor)
        asking = "recipient=bob@example.test&teacher=bob@example.test&owner=bob@example.test"
        paths = [f"/{page}?{asking}" for page in ("quarantine", "history", "lists", "labels")]
        paths += ["/history", f"/history?queue_id={bobs.queue_id}"]
        paths += [f"/{page}/{shared[0].message}" for page in ("quarantine", "history")]
        for path in paths:
            text = re.sub(r'name="back" value=".*?"', "", visitor.get(path)[1])
            assert "rivate" not in text and ">bob@example.test" not in text, path
        for name in names:
            assert (
                visitor.get(f"/quarantine/{name}")[0] == visitor.get(f"/history/{name}")[0] == 404
            )
            for deed in ("release", "release-again", "delete", "ham", "spam"):
                assert visitor.post("/quarantine", do=deed, id=name)[0] == 404
        assert visitor.post("/lists/remove", entry="private@example.org", owner=BOB.user)[0] == 404
        undoing = {"teacher": BOB.user, "message": label.message, "all": "1"}
        assert visitor.post("/labels/undo", **undoing)[0] == 404
        visitor.post("/lists", entry="planted@example.org", list="block", owner=BOB.user)
    assert [one.entry for one in lists.entries(site.store, BOB)] == ["private@example.org"]
    assert {one.state for one in copies.listed(site.store, BOB)} == {"held"}
    bob = Visitor(site, BOB)
    for path in ("/quarantine", "/history", "/lists", "/labels", f"/history/{bobs.message}"):
        assert "rivate" in bob.get(path)[1], path
    assert bob.post("/labels/undo", message=label.message)[0] == 303
    assert labels.newest(site.store, labels.select(BOB.user), 9) == []


def test_every_page_needs_a_session_a_role_and_for_a_change_the_csrf_token(site):
    stranger, user, admin = Visitor(site), Visitor(site, ANN), Visitor(site, ADMIN)
    rules = [
        one for one in create_app(site.store).url_map.iter_rules() if one.endpoint not in PUBLIC
    ]
    assert {one.endpoint for one in rules} > set(FOR_USERS)
    for rule in rules:
        ask = Visitor.post if "POST" in rule.methods else Visitor.get
        assert ask(stranger, rule.rule)[0] == 401
        if rule.endpoint not in FOR_USERS:
            assert ask(user, rule.rule)[0] == 403
        if "POST" in rule.methods:
            for token in ("", user.csrf):
                status, text = admin.post(rule.rule, csrf=token)
                assert (status, "out of date" in text) == (400, True)
    assert "default-src 'none'" in admin.headers["Content-Security-Policy"]
    admin.post("/lists", entry="not an address", list="allow", back="//elsewhere.example/")
    assert admin.headers["Location"] == f"{PREFIX}/lists"
    assert "Give one address or domain" in admin.get("/lists")[1]


def test_links_and_sessions_end(site):
    stranger, user, other = Visitor(site), Visitor(site, ANN), Visitor(site, ANN)
    old = sign_in.make_link(site.store, ANN, seconds=-1).partition(PREFIX)[2]
    assert stranger.get(old)[0] == 403
    link = site.daemon.cli("console-link", "--user", "Ann+x@example.test").stdout.strip()
    assert stranger.post("/sign-in", token=link.partition("token=")[2])[0] == 400
    stranger.cookies["spamfilterd_session"] = link.partition("token=")[2]
    assert stranger.get("/history")[0] == 401  # a link is no session
    assert ANN.user in stranger.get(link.partition(PREFIX)[2])[1]
    cookies = dict(user.cookies)
    user.post("/sign-out")
    user.cookies = cookies
    assert (user.get("/history")[0], other.get("/history")[0]) == (401, 200)
    sign_in.revoke(site.store, ANN)
    assert other.get("/history")[0] == 401


class Names(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.found |= {tag, *dict(attributes)}


def test_hostile_text_stays_text_on_every_page_and_in_the_digest(site):
    message, user = EmailMessage(), user_actor("di@example.test")
    message["Subject"], message["Message-ID"] = HOSTILE, "<x-evil@example.org>"
    message.set_content(f"{HOSTILE}\n{GTUBE}")
    message.add_attachment(b"x", "application", "zip", filename=HOSTILE)
    raw = b'From: "<x-evil onload=1>" <"<x-evil>"@example.org>\n' + message.as_bytes()
    (copy,) = hold(site, raw, user.user)
    labels.teach_one(site.store, user, raw.replace(GTUBE.encode(), b"plain words"), spam=True)
    site.daemon.cli("quarantine", "digest")
    shown = [site.awaited(user.user)[0].get_body(["html"]).get_content()]
    query = urlencode(dict.fromkeys(["subject", "recipient", "find", "teacher", "page"], HOSTILE))
    for visitor in (Visitor(site, user), admin := Visitor(site, ADMIN)):
        paths = ["/quarantine", f"/quarantine/{copy.id}", "/history", f"/history/{copy.message}"]
        shown += [visitor.get(path)[1] for path in [*paths, "/labels"]]
    shown.append(admin.post("/try", text=raw.decode(), user=HOSTILE)[1])
    admin.post("/lists", entry="a<x-evil>b", list="block")
    shown.append(admin.get("/lists")[1])
    assert [at for at, text in enumerate(shown) if "&lt;x-evil" not in text] == []
    assert "onload=1&gt;{{7*7}}" in shown[2].partition("Attached")[2].partition("</dd>")[0]
    for page in ("quarantine", "history", "lists", "labels", "journal", "models", ""):
        status, text = admin.get(f"/{page}?{query}")
        assert status < 500
        shown.append(text)
    for text in shown:
        assert not {"x-evil", "onload", "script"} & Names(text).found
        # Only the box that gives a pasted message back must keep each character as it came.
        assert "\u202e" not in re.sub(r"(?s)<textarea.*?</textarea>", "", text)
    admin.get(f"/quarantine/{copy.id}/download")
    assert admin.headers["Content-Disposition"] == f'attachment; filename="{copy.id}.eml"'


def test_a_user_s_list_counts_at_once_and_for_them_alone(site):
    def tests(recipient):
        return site.daemon.send(HAM, recipients=[recipient]).headers["X-Spam-Status"]

    visitor = Visitor(site, user_actor("ed@example.test"))
    visitor.post("/lists", entry="ADA@example.org", list="block")
    assert "BLOCKLIST" in tests("Ed+news@example.test") and "LIST" not in tests("flo@example.test")
    visitor.post("/lists", entry="ada@example.org", list="allow")
    assert "LIST" not in tests("ed@example.test")  # nothing has verified the sender
    visitor.post("/lists", entry="ada@example.org", list="allow", unverified="on")
    assert "ALLOWLIST" in tests("ed@example.test")
    visitor.post("/lists/remove", entry="ada@example.org")
    assert "LIST" not in tests("ed@example.test")


def test_the_admin_rolls_back_a_model_and_outlasts_a_reload(site):
    admin, began = Visitor(site, ADMIN), time.time()
    number = models.activate(site.store, str(starter_path()))
    assert admin.post("/models", do=str(starter_path()))[0] == 404
    assert f"No. {number}" in admin.get("/")[1]
    admin.post("/models", do="rollback")
    assert "You went back to model 0" in admin.get("/models")[1]
    (change,) = actors.changes(site.store, 1)
    assert (change.actor, change.time > began) == (ADMIN.name, True)
    site.daemon.reload(site.daemon.config.read_text() + "quarantine_days = 9\n")
    wait_for(lambda: site.daemon.metric("learner_up"), "the learner")
    time.sleep(0.2)  # for the old console to stop taking connections
    assert "deleted after 9 days" in admin.get("/quarantine")[1]
    assert "error" not in site.daemon.log.replace("verdict=error", "")
