import bz2
import gzip
import io
import lzma
import os
import tarfile

import pytest

from spamfilterd.mailboxes.files import read_mailboxes
from tests.support.labelled_mail import as_mbox, invented, write_folder, write_maildir

MAIL = [invented(number, False) for number in range(3)]


def read(*paths):
    problems = []
    return list(read_mailboxes(paths, problems.append)), problems


def test_a_folder_holds_messages_mboxes_and_folders(tmp_path):
    (tmp_path / "a").write_bytes(MAIL[0])
    (tmp_path / "b").write_bytes(gzip.compress(as_mbox(MAIL[1:])))
    write_folder(tmp_path / "c", MAIL[:1], ".hidden")
    for name in (".DS_Store", "b.msf", "dovecot.index.log"):
        (tmp_path / name).write_bytes(b"not mail")
    (tmp_path / "empty-mbox").touch()
    names = ["a", "b:1", "b:2", "c/.hidden"]
    expected = [(f"{tmp_path}/{n}", raw) for n, raw in zip(names, [*MAIL, MAIL[0]], strict=True)]
    assert read(tmp_path) == (expected, [])


def test_a_maildir_file_is_one_message_and_tmp_is_not_mail(tmp_path):
    looks_like_two = as_mbox(MAIL[:2])
    write_maildir(tmp_path, [looks_like_two])
    write_folder(tmp_path / "new", MAIL[:1])
    write_folder(tmp_path / "tmp", [b"Subject: half"])
    write_maildir(tmp_path / ".Lists", MAIL[2:])
    (tmp_path / "dovecot-uidlist").write_text("3 V1 N2\n")
    found, problems = read(tmp_path)
    assert ([raw for _, raw in found], problems) == ([MAIL[2], looks_like_two, MAIL[0]], [])


def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path):
    write_folder(tmp_path, MAIL[:1], "z")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(MAIL[1])[:-20])
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")
    os.mkfifo(tmp_path / "pipe")
    found, problems = read(tmp_path, tmp_path / "missing")
    assert [raw for _, raw in found] == MAIL[:1]
    named = [os.path.basename(problem.partition(": ")[0]) for problem in problems]
    assert named == ["cut.gz", "dangling", "pipe", "missing"]


def test_a_named_path_without_mail_is_a_problem(tmp_path):
    assert read(tmp_path) == ([], [f"{tmp_path}: it holds no messages"])


def tar_of(data):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("mail")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("encode", "cause"),
    [
        (lambda raw: lzma.compress(raw)[:-20], "damaged"),
        (lambda _: b"\x89PNG", "picture"),
        (lambda _: b'# mine\nrequire "fileinto";', "Sieve"),
        (lambda _: b"bplist00", "property list"),
        (lambda _: b"\7\3x\0", "binary"),
        (tar_of, "tar"),
        (lambda raw: raw.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_other_formats_are_refused_and_not_misread(tmp_path, encode, cause):
    (tmp_path / "mail").write_bytes(encode(MAIL[0]))
    found, [problem] = read(tmp_path / "mail")
    assert not found
    assert cause in problem.partition(": ")[2]


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_a_compressed_mbox_is_read(tmp_path, compress):
    (tmp_path / "mail").write_bytes(compress(as_mbox(MAIL)))
    assert [raw for _, raw in read(tmp_path)[0]] == MAIL


def test_a_stray_file_in_a_folder_is_not_taken_for_mail(tmp_path):
    for name in ("state.json", "body.txt"):
        (tmp_path / name).write_bytes(b'{"a": 1}')
    found, [problem] = read(tmp_path)
    assert [source for source, _ in found] == [f"{tmp_path}/body.txt"]
    assert "state.json: it starts with no header field" in problem


def test_apple_mail_gives_its_messages_alone(tmp_path):
    plist = (
        b'<?xml version="1.0"?><plist><dict><key>flags</key><integer>%d</integer></dict></plist>'
    )
    for number, flags in enumerate((1, 3)):  # the second is deleted
        emlx = b"%-10d\n" % len(MAIL[number]) + MAIL[number] + plist % flags
        write_folder(tmp_path / "Data/Messages", [emlx], f"{number}.emlx")
    write_folder(tmp_path / "Data/Attachments/0/2", MAIL[2:], "attached.eml")
    (tmp_path / "Info.plist").write_bytes(plist % 0)
    assert read(tmp_path) == ([(f"{tmp_path}/Data/Messages/0.emlx", MAIL[0])], [])
