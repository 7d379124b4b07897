"""Importing a whole server's mailboxes, and learning from forwarded reports."""

import base64

import pytest

from spamfilterd.mailboxes.forwarded import attached_messages
from tests.support.labelled_mail import invented, spamfilter, write_maildir
from tests.support.mime import BASE64, attached, multipart


@pytest.fixture
def server(tmp_path):
    """Ann has 30 of each class, Bob has ham alone, and Cy has no mail."""
    ann, bob, cy = (
        tmp_path / "vmail/example.org" / name / "Maildir" for name in ("Ann", "bob", "cy")
    )
    write_maildir(ann, [invented(number, False) for number in range(30)])
    write_maildir(
        ann / ".Courrier ind&AOk-sirable", [invented(number, True) for number in range(30)]
    )
    for name in (".Trash", ".Sent", ".Trash.Junk"):
        write_maildir(ann / name, [invented(99, True)])
    write_maildir(bob, [invented(number, False) for number in range(30, 50)])
    write_maildir(bob / ".Junk", [])
    write_maildir(cy, [])
    return [ann, bob, cy]


def totals(*arguments):
    return spamfilter("train", "--dry-run", *arguments).stdout.splitlines()[-1].split(" would")[0]


def test_each_label_is_its_users_and_none_falls_under_the_cap(server, tmp_path):
    (tmp_path / "settings.toml").write_text("[learning]\nuser_cap = 5\n")
    store = ["--config", tmp_path / "settings.toml", "--state-dir", tmp_path / "state"]
    done = spamfilter(*store, "train", *server)
    assert "50 ham and 30 spam" in done.stdout
    rows = [line.split() for line in spamfilter(*store, "ledger", "users").stdout.splitlines()[1:]]
    assert sorted((row[-1], *row[:2]) for row in rows) == [
        ("ann@example.org", "30", "30"),
        ("bob@example.org", "20", "0"),
    ]


def test_a_quoted_pattern_a_date_and_a_sample(server, tmp_path):
    pattern = tmp_path / "vmail/*/*/Maildir"
    assert totals(pattern) == "50 ham and 30 spam"
    assert totals(pattern, "--since", "2026-01-21T00:00+00:00") == "30 ham and 10 spam"
    assert totals(pattern, "--sample", 35) == "35 ham and 30 spam"
    listing = ["train", "--dry-run", pattern, "--sample", 25]
    assert spamfilter(*listing).stdout == spamfilter(*listing).stdout
    assert "bob" in spamfilter(*listing).stdout  # it is not just the first that come


def test_the_dry_run_and_the_real_one_agree_about_an_empty_junk_folder(server, tmp_path):
    ann, bob, _ = server
    paths = ["--ham", bob, "--spam", bob / ".Junk", "--spam", next(ann.glob(".Courrier*"))]
    assert totals(*paths) == "20 ham and 30 spam"
    assert "20 ham and 30 spam" in spamfilter("train", *paths, "--output", tmp_path / "m").stdout
    for mode in (["--dry-run"], ["--output", tmp_path / "none"]):
        assert "holds no messages" in spamfilter("train", *paths[:4], *mode, status=1).stderr


def test_each_message_attached_to_a_report_is_a_label(server, tmp_path):
    spam = [invented(number, True) for number in range(100, 103)]
    spam[0] = b"Subject: outer\n" + multipart(
        b"Content-Type: message/rfc822\n\n" + spam[0], boundary=b"i"
    )
    report = b"Subject: Fwd\n" + multipart(
        b"\nPlease block these.",
        b"Content-Type: message/rfc822\n\n" + spam[0],
        b"Content-Type: message/rfc822\n" + BASE64 + base64.encodebytes(spam[1]),
        attached(b"three.EML", spam[2]),
    )
    assert attached_messages(report) == spam
    store = ["--state-dir", tmp_path / "state"]
    spamfilter(*store, "train", *server)
    lines = spamfilter(*store, "learn", "spam", "--attached", stdin=report).stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == [f"-#{n}: learnt as spam" for n in (1, 2, 3)]
    assert "already learnt" in spamfilter(*store, "learn", "spam", stdin=spam[1]).stdout
    done = spamfilter(*store, "learn", "spam", "--attached", stdin=spam[2], status=1)
    assert "no message is attached" in done.stderr
