import shutil
import subprocess

import pytest

from spamfilterd.mail.message import GTUBE
from spamfilterd.mailboxes.folder_names import is_not_ham_folder
from spamfilterd.mailboxes.importing import as_received
from tests.support.require import require

ORIGINAL = (
    "From: a@example.org\nSubject: An offer\nMIME-Version: 1.0\n"
    f'Content-Type: multipart/mixed; boundary="b"\n\n--b\n\n{GTUBE}\n--b--\n'
).encode()


def through_spamassassin(raw, folder, report_safe):
    require(shutil.which("spamassassin"), "Debian's spamassassin")
    (folder / "rules.cf").write_text(
        "body TEST /GTUBE/\nscore TEST 100\nuse_bayes 0\ndns_available no\nreport A report\n"
        f"rewrite_header Subject Unwanted!\nreport_safe {report_safe}\n"
    )
    (folder / "check.pre").write_text("loadplugin Mail::SpamAssassin::Plugin::Check\n")
    command = ["spamassassin", "--local", "-x", "-C", folder, f"--siteconfigpath={folder}"]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    return subprocess.run(
        command, input=raw, env=environment, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize(("report_safe", "line_end"), [(1, b"\n"), (2, b"\r\n")])
def test_a_real_report_gives_back_the_original(tmp_path, report_safe, line_end):
    original = ORIGINAL.replace(b"\n", line_end)
    wrapped = through_spamassassin(original, tmp_path, report_safe)
    assert b"x-spam-type=original" in wrapped
    assert as_received(wrapped) == original
    assert as_received(through_spamassassin(wrapped, tmp_path, 1)) == original


def test_spamassassin_s_own_tag_goes_whatever_its_wording(tmp_path):
    tagged = through_spamassassin(ORIGINAL, tmp_path, 0)
    assert b"\nSubject: Unwanted! An offer\n" in tagged
    assert b"\nSubject: An offer\n" in as_received(tagged)


@pytest.mark.parametrize("tag", [b"***SPAM*** ", b"[SPAM] ", b"{Spam?} "])
def test_usual_tags_go(tag):
    assert as_received(ORIGINAL.replace(b"Subject: ", b"Subject: " + tag)) == ORIGINAL


def test_other_mail_is_untouched():
    forwarded = (
        b"Subject: Is this spam? \xe9\nContent-Type: multipart/mixed; boundary=f\n\n"
        b"--f\n\nSubject: [SPAM] hm\n--f\nContent-Type: message/rfc822\n\n%s\n--f--\n" % ORIGINAL
    )
    assert as_received(forwarded) == forwarded


def test_folder_names():
    names = ["Junk", "junk e-mail", "Sent Items", "Deleted Messages", "Entw&APw-rfe", "DRAFTS"]
    assert all(map(is_not_ham_folder, names))
    assert not any(map(is_not_ham_folder, ["INBOX", "Sentinel", "spamassassin-users", "Not spam"]))
