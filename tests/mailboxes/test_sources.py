import os

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.sources import Sources, folder_of
from tests.support.labelled_mail import as_mbox, invented, write_folder, write_maildir

ONE = [invented(0, False)]


def read(base, ham=(), spam=(), named=()):
    notes = []
    paths = ([str(base / name) for name in names] for names in (ham, spam, named))
    found = Sources(*paths, notes.append, notes.append, None).read()
    labels = [(os.path.relpath(folder_of(item.source), base), item.spam) for item in found]
    return labels, [os.path.relpath(note, base) for note in notes]


def test_junk_trash_sent_and_drafts_are_not_ham(tmp_path):
    for name in ("", ".Lists", ".Junk", ".Trash.Old", ".INBOX.Sent", "Work/Drafts"):
        write_maildir(tmp_path / "mail" / name, ONE)
    (tmp_path / "mail/Work/Sent Items.mbox").write_bytes(as_mbox(ONE * 2))
    (tmp_path / "mail/Work/spam.eml").write_bytes(ONE[0])
    labels, left_out = read(tmp_path, ["mail"], ["mail/.Junk"])
    assert labels == [
        ("mail/.Lists", False),
        ("mail/Work", False),
        ("mail", False),
        ("mail/.Junk", True),
    ]
    expected = [".INBOX.Sent", ".Trash.Old", "Work/Drafts", "Work/Sent Items.mbox"]
    assert [note.partition(": ")[0] for note in left_out] == [f"mail/{name}" for name in expected]


def test_deleted_mail_that_is_still_on_disk_is_left_out(tmp_path):
    write_maildir(tmp_path / "maildir", ONE)
    write_folder(tmp_path / "maildir/cur", ONE, "1.host:2,ST")
    placeholder = b"From: x\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\n\nx\n"
    marked = [b"X-Mozilla-Status: %04x\n" % flags + ONE[0] for flags in (1, 9)]
    (tmp_path / "mbox").write_bytes(as_mbox([placeholder, *marked]))
    labels, left_out = read(tmp_path, ["maildir"], ["mbox"])
    assert labels == [("maildir", False), ("mbox", True)]
    assert [note.partition(" deleted")[0] for note in left_out] == ["maildir: 1", "mbox: 2"]


def test_a_folder_that_is_named_is_read_once_with_its_own_label(tmp_path):
    for name in ("a", "a/Sent", "a/bad", "a/bad/Trash"):
        write_folder(tmp_path / name, ONE)
    labels, _ = read(tmp_path, ["a", "a/Sent", "a"], ["a/bad"])
    assert labels == [("a", False), ("a/Sent", False), ("a/bad", True), ("a/bad/Trash", True)]


@pytest.mark.parametrize("given", [{"named": ["a"]}, {"ham": ["a"], "spam": ["a"]}])
def test_labels_from_file_names(tmp_path, given):
    for name in ("HAM.1.txt", "SPAM.1.txt", "README"):
        write_folder(tmp_path / "a", ONE, name)
    labels, [problem] = read(tmp_path, **given)
    assert labels == [("a", False), ("a", True)]
    assert problem.startswith("a/README: ")


def test_mail_comes_without_other_filters_tags(tmp_path):
    write_folder(tmp_path, [invented(0, True, "[SPAM] Win")], "SPAM.1")
    first = next(Sources([], [], [str(tmp_path)], None, None, None).read())
    assert first.raw == invented(0, True, "Win")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"ham": ["a"]}, "add --spam"),
        ({}, "add --ham and --spam"),
        ({"ham": ["a"], "spam": ["empty"]}, "empty: it holds no messages"),
        ({"ham": ["a"], "spam": ["typo"]}, "typo: No such file"),
        ({"ham": ["a"], "spam": ["a/../a"]}, "both ham and spam"),
        ({"named": ["a"]}, "not a folder of files named"),
        ({"named": ["only-ham"]}, "no file name starts with SPAM"),
    ],
)
def test_errors_name_the_cause(tmp_path, given, cause):
    write_folder(tmp_path / "a", ONE)
    write_folder(tmp_path / "only-ham", ONE, "HAM.1")
    write_maildir(tmp_path / "empty", [])
    with pytest.raises(SpamfilterError, match=cause):
        read(tmp_path, **given)


def test_an_empty_path_among_several_is_passed_over(tmp_path):
    write_folder(tmp_path / "a", ONE)
    write_folder(tmp_path / "b", ONE)
    write_maildir(tmp_path / "empty", [])
    labels, notes = read(tmp_path, ["a"], ["empty", "b"])
    assert (labels, notes) == ([("a", False), ("b", True)], ["empty: it holds no messages"])


GMAIL_LABELS = [
    "Inbox,Opened",
    "Archived,Phishing",
    "=?UTF-8?Q?Spam,Unge=C3=B6ffnet?=",
    'Trash,"Work, old"',
    "Inbox,\n Sent",
    "Chat",
]


@pytest.mark.parametrize(
    ("given", "ham", "spam"),
    [
        ((["All.mbox"], ["All.mbox"], []), [1, 2], [3]),
        (([], [], ["All.mbox"]), [1, 2], [3]),
        ((["All.mbox"], ["All.mbox/Spam"], []), [1, 2], [3]),
        ((["All.mbox", "All.mbox/Work, old"], ["All.mbox/phishing"], []), [1, 4], [2]),
        ((["Spam.mbox/Inbox"], ["Spam.mbox"], []), [1, 5], [3]),
    ],
)
def test_takeouts_labels_are_folders(tmp_path, given, ham, spam):
    head = b"X-GM-THRID: 1\nX-Gmail-Labels: %s\n"
    mail = [head % labels.encode() + ONE[0] for labels in GMAIL_LABELS]
    (tmp_path / "All.mbox").write_bytes(as_mbox(mail))
    (tmp_path / "Spam.mbox").write_bytes(as_mbox(mail).replace(b"\n", b"\r"))
    paths = ([str(tmp_path / name) for name in names] for names in given)
    found = list(Sources(*paths, pytest.fail, print, None).read())
    for numbers, label in ((ham, False), (spam, True)):
        assert [int(item.source[-1]) for item in found if item.spam is label] == numbers
