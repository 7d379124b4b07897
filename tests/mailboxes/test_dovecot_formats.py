"""Mailboxes as real Dovecot writes them."""

import subprocess

import pytest

from spamfilterd.mailboxes.files import read_mailboxes
from spamfilterd.mailboxes.sources import Sources
from tests.support.dovecot import IS_24, Dovecot
from tests.support.labelled_mail import invented, spamfilter

MAIL = [invented(number, False) for number in range(6)]
MAIL[0] += b"A line that makes this message longer than one compressed chunk.\n" * 5000


def storing(location, compression="", more=""):
    if IS_24:
        config = f"mail_driver = {location}\n"
        compress = f"mail_plugins = mail_compress\nmail_compress_write_method = {compression}\n"
    else:
        config = f"mail_location = {location}:~/Maildir\n"
        compress = f"mail_plugins = zlib\nplugin {{\n  zlib_save = {compression}\n}}\n"
    return Dovecot(config + more + (compress if compression else ""))


def fill(server, padding=0):
    """Message 0 stays in the inbox, 1 is moved to Junk and 2 out of it; the rest are deleted."""
    with server.login("ann") as client:
        for number, raw in enumerate(MAIL):
            client.append("Junk" if number == 2 else "INBOX", None, None, raw)
        client.select("INBOX")
        for _ in range(padding):  # a long log makes Dovecot write a snapshot of the index
            client.uid("STORE", "1", "+FLAGS", "(\\Seen)")
            client.uid("STORE", "1", "-FLAGS", "(\\Seen)")
        client.uid("MOVE", "2", "Junk")
        client.uid("MOVE", "3", "Trash")
        client.uid("STORE", "4", "+FLAGS", "(\\Deleted)")
        client.expunge()
        client.uid("STORE", "5", "+FLAGS", "(\\Deleted)")
        client.select("Junk")
        client.uid("MOVE", "1", "INBOX")


def labelled(mailbox):
    found = Sources([], [], [str(mailbox)], pytest.fail, print, None).read()
    return sorted(
        (MAIL.index(item.raw.replace(b"\r", b"")), item.spam, item.owner) for item in found
    )


EXPECTED = [(0, False, "ann"), (1, True, "ann"), (2, False, "ann")]


@pytest.mark.parametrize(
    ("location", "compression"),
    [
        ("maildir", "lz4"),
        ("maildir", "zstd"),
        ("maildir", "bz2"),
        ("maildir", "gz"),
        ("sdbox", ""),
        ("sdbox", "zstd"),
        ("mdbox", ""),
        ("mdbox", "lz4"),
    ],
)
def test_each_message_is_read_from_the_folder_that_it_is_in_now(location, compression):
    with storing(location, compression) as server:
        fill(server)
        assert labelled(server.maildir("ann")) == EXPECTED


def test_an_mdbox_is_read_after_its_log_has_been_rotated():
    settings = "mail_index_log_rotate_max_size = 1k\nmail_index_log_rotate_min_size = 1k\n"
    with storing("mdbox", more=settings + "mdbox_rotate_size = 1k\n") as server:
        fill(server, padding=150)
        inbox = server.maildir("ann") / "mailboxes/INBOX/dbox-Mails"
        assert (inbox / "dovecot.index").exists()
        assert labelled(server.maildir("ann")) == EXPECTED

        # The storage says only where a message first arrived, which is no label.
        for index in inbox.glob("dovecot.index*"):
            index.unlink()
        problems = []
        assert not list(read_mailboxes([inbox, inbox.parents[2] / "storage/m.1"], problems.append))
        assert ["index files" in problems[0], "storage" in problems[1]] == [True, True]


@pytest.mark.parametrize("location", ["maildir", "mdbox"])
def test_encrypted_mail_is_refused_by_name(location):
    make_key = "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"
    server = storing(location)
    key, public = server.dir / "private.pem", server.dir / "public.pem"
    subprocess.run([*make_key.split(), "-out", key], check=True)
    subprocess.run(["openssl", "pkey", "-in", key, "-pubout", "-out", public], check=True)
    server.config += "mail_plugins = mail_crypt\n" + (
        f"crypt_global_public_key_file = {public}\n"
        f"crypt_global_private_key main {{\n  crypt_private_key_file = {key}\n}}\n"
        if IS_24
        else f"plugin {{\n  mail_crypt_global_private_key = <{key}\n"
        f"  mail_crypt_global_public_key = <{public}\n  mail_crypt_save_version = 2\n}}\n"
    )
    with server:
        fill(server)
        done = spamfilter("train", "--dry-run", "--ham", server.maildir("ann"), status=1)
    assert "mail_crypt has encrypted" in done.stderr
