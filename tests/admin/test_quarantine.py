"""Holding, releasing, expiry and the digest, through a real Postfix."""

import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from spamfilterd.admin import lists
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import NotFound, user_actor
from spamfilterd.admin.doctor.release import check_release
from spamfilterd.admin.quarantine import copies, digest, releasing, route
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.store import tokens
from tests.support.daemon import HAM, Daemon, free_port, wait_for
from tests.support.postfix import Postfix
from tests.support.quarantine import ADMIN, holding_site, spam


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    config = 'console_url = "https://spam.example.test/"\n'
    config += 'rules = [{ name = "PROGRAM", subject = ["*.exe"], action = "quarantine" }]\n'
    with holding_site(tmp_path_factory.mktemp("quarantine"), config) as running:
        yield running


def hold(site, subject, *recipients, raw=None):
    reply = site.mta.send(raw or spam(subject), recipients=recipients)
    return copies.named(site.store, ADMIN, reply.queue_id)


def with_settings(store, **changes):
    return OpenStore(msgspec.structs.replace(store.settings, **changes), store.database, print)


def test_each_recipient_has_a_copy_and_gets_only_their_own_once(site):
    held = {one.owner: one for one in hold(site, "Both", "Ann+x@example.test", "bob@example.test")}
    assert set(held) == {"ann@example.test", "bob@example.test"}
    assert site.mta.run("postqueue", "-j") == ""
    with pytest.raises(SpamfilterError, match="has 2 copies"):
        copies.one(site.store, ADMIN, held["bob@example.test"].queue_id)

    def release(_):
        try:
            return releasing.release(site.store, ADMIN, held["bob@example.test"]) is None
        except SpamfilterError:
            return False

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(release, range(4))) == 1
    (message,) = site.awaited("bob@example.test")
    assert (message["Subject"], message["X-Spam-Flag"], message["X-Spam-Pass"]) == (
        "Both",
        None,
        None,
    )
    assert message["Return-Path"] == "<sender@example.org>"
    assert site.mta.log.count("to=<bob@example.test>, relay=") <= 1
    assert [one["to"] for one in site.listed("--to", "ANN@example.test")] == ["Ann+x@example.test"]
    assert "takes a whole address" in site.daemon.cli("quarantine", "list", "--to", "ann@").stderr
    with pytest.raises(NotFound):
        copies.one(site.store, user_actor("bob@example.test"), held["ann@example.test"].id)


def test_a_retry_replaces_the_waiting_copy_but_not_a_released_one(site):
    (first,), (second,) = (hold(site, "Twice", "cy@example.test") for _ in range(2))
    assert first.id == second.id
    releasing.release(site.store, ADMIN, second)
    (third,) = hold(site, "Twice", "cy@example.test")
    assert (third.id != first.id, third.state) == (True, "held")


def test_the_commands_release_a_rejected_message_and_teach_and_allow(site):
    text = HAM.replace(b"ada@", b"blocked@")
    lists.add(site.store, ADMIN, "blocked@example.org", blocked=True)
    reply = site.mta.send(spam("Refused \x1b[2J"), recipients=["strict@example.test"])
    assert reply.code == 550
    queue_id = reply.text.split("(id ")[1].split(")")[0]
    shown = site.daemon.cli("quarantine", "show", queue_id).stdout
    assert "rejected" in shown and "GTUBE" in shown and "\x1b" not in shown
    user = user_actor("strict@example.test")
    with pytest.raises(SpamfilterError, match="only an admin"):
        releasing.release(site.store, user, copies.one(site.store, user, queue_id))
    result = site.daemon.cli("quarantine", "release", "--allow", queue_id, "nonsense")
    assert (result.returncode, "no held message has the id nonsense" in result.stderr) == (1, True)
    assert "is now allowed for strict@example.test when its sender is verified" in result.stdout
    site.awaited("strict@example.test")
    assert "BLOCKLIST" in site.daemon.send(text).headers["X-Spam-Status"]  # with no reload
    lists.add(site.store, user, "blocked@example.org", blocked=False, unverified=True)
    status = site.daemon.send(text, recipients=[user.user]).headers["X-Spam-Status"]
    assert "BLOCKLIST" in status  # a user cannot overrule the admin


def test_a_user_cannot_release_what_a_rule_held(site):
    user = user_actor("jo@example.test")
    (copy,) = hold(site, "", user.user, raw=HAM.replace(b"from the meeting", b"in notes.exe"))
    with pytest.raises(SpamfilterError, match="only an admin"):
        releasing.release(site.store, user, copy)


def test_a_pass_is_good_once_and_for_one_recipient(site):
    def sent_with(token, *recipients):
        signed = b"DKIM-Signature: new\nX-Spam-Pass: %b\nDKIM-Signature: old\n" % token.encode()
        return site.daemon.send(signed + spam("Pass"), recipients=recipients)

    with site.store.database.write_quietly() as connection:
        issued = [tokens.issue(connection, "pass", "di@example.test", 60) for _ in range(3)]
        link = tokens.issue(connection, "link", "di@example.test", 60)
    answer = sent_with(issued[0], "di@example.test")
    assert (answer.action, answer.removed) == (
        "accept",
        [("x-spam-pass", 1), ("dkim-signature", 1)],
    )
    assert sent_with(issued[0], "di@example.test").action == "discard"
    assert sent_with(issued[1], "ed@example.test").action == "discard"
    assert sent_with(issued[2], "di@example.test", "ed@example.test").action == "discard"
    assert sent_with(link, "di@example.test").action == "discard"
    for name in ("di", "ed"):
        for copy in copies.listed(site.store, user_actor(f"{name}@example.test")):
            copies.delete(site.store, ADMIN, copy)


def test_a_copy_stays_held_if_the_mta_is_down_or_refuses_it(site, monkeypatch):
    (copy,) = hold(site, "Stays", "flo@example.test")
    assert check_release(site.store.settings, "") == (
        f"held mail can be released through inet:127.0.0.1:{site.mta.port}",
        [],
    )
    elsewhere = with_settings(site.store, release_smtp=f"127.0.0.1:{free_port()}")
    with pytest.raises(route.Refused, match="Connection refused"):
        releasing.release(elsewhere, ADMIN, copy)
    with monkeypatch.context() as patch:  # with no pass, it is judged again and now rejected
        patch.setattr(tokens, "issue", lambda *_: "none")
        with pytest.raises(route.Refused, match="refused the message: 550"):
            posing = with_settings(site.store, release_smtp=f"127.0.0.1:{site.mta.port}")
            releasing.release(posing, ADMIN, copy._replace(recipient="strict@example.test"))
    assert copies.one(site.store, ADMIN, copy.id).state == "held"


def test_released_mail_meets_the_milters_that_come_after_us(site, tmp_path):
    # A second filter, which counts what it sees, stands in for a virus scanner.
    with (
        Daemon(tmp_path, workers=1, learner=False) as scanner,
        Postfix(f"{site.daemon.socket}, {scanner.socket}") as mta,
    ):
        queue_id = mta.send(spam("A virus"), recipients=["ivy@example.test"]).queue_id
        assert scanner.metric("messages_total") == 0
        releasing.release(site.store, ADMIN, copies.one(site.store, ADMIN, queue_id))
        assert scanner.metric("messages_total") == 1


def test_a_release_that_was_not_confirmed_is_not_repeated_unasked(site, monkeypatch):
    def die(submission):
        submission.abandon()
        raise route.Unconfirmed("no answer")

    (copy,) = hold(site, "Unsure", "gus@example.test")
    with monkeypatch.context() as patch, pytest.raises(route.Unconfirmed):
        patch.setattr(route.Submission, "finish", die)
        releasing.release(site.store, ADMIN, copy)
    copy = copies.one(site.store, ADMIN, copy.id)
    with pytest.raises(SpamfilterError, match="has not confirmed"):
        releasing.release(site.store, user_actor("gus@example.test"), copy, again=True)
    releasing.release(site.store, ADMIN, copy, again=True)
    assert len(site.awaited("gus@example.test")) == 1


def test_a_digest_tells_once_and_keeps_hostile_text_as_text(site):
    hold(
        site,
        '<a href="x">http://evil.example</a> {{7*7}} =?utf-8?q?=0ABcc:_x?=',
        "hal@example.test",
    )
    assert digest.send_all(site.store, time.time() - 3600) == 0
    assert digest.send_all(site.store, time.time()) > 0
    assert digest.send_all(site.store, time.time()) == 0
    (message,) = site.awaited("hal@example.test")
    plain, html = (message.get_body([kind]).get_content() for kind in ("plain", "html"))
    assert message["Subject"] == "1 message was held as spam" and not message["X-Spam-Status"]
    assert html.count("<a ") == 1 and "&lt;a href=" in html and "{{7*7}}" in html
    assert "http://evil" not in plain + html and "\nBcc" not in plain
    assert "https://spam.example.test/sign-in?token=" in plain


def test_mail_that_cannot_be_stored_is_delivered_tagged(site):
    site.daemon.reload("quarantine_score = 500\nquarantine_megabytes = 1")
    large = spam("Large") + b"a line of some length, as padding\n" * 40_000
    answer = wait_for(lambda: (sent := site.daemon.send(large)).headers and sent, "the new learner")
    assert (answer.action, answer.headers["X-Spam-Flag"]) == ("accept", "YES")
    assert site.daemon.metric("errors_total", cause="quarantine") == 1
    assert "action=tag" in site.daemon.log and "would=quarantine" in site.daemon.log
