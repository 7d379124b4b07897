import imaplib

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes import imap
from spamfilterd.mailboxes.sources import Sources, folder_of
from tests.support.dovecot import Dovecot
from tests.support.labelled_mail import invented, spamfilter

USER = "ann@example.org"
FOLDERS = {
    "INBOX": 5,
    "Junk": 6,
    "Junk.Old": 1,
    "Sent": 1,
    "Bad": 1,
    "Lists.B&APw-ro 1": 2,
    "Void": 0,
}
CONFIG = "namespace inbox {\n mailbox Bad {\n special_use = \\Junk\n }\n}\n"


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot(CONFIG, tls=True) as server, server.login(USER) as client:
        for folder, count in FOLDERS.items():
            client.create(f'"{folder}"')
            for number in range(count):
                client.append(f'"{folder}"', None, None, invented(number, folder != "INBOX"))
        client.append("INBOX", r"(\Deleted)", None, invented(9, True))
        server.url = f"imaps://{USER}@localhost:{server.tls_port}"
        yield server


def read(dovecot, ham, spam="Junk", **changes):
    options = {"imap_password": lambda _: dovecot.password, "imap_ca_file": dovecot.ca_file}
    urls = ([f"{dovecot.url}/{folder}"] for folder in (ham, spam))
    return list(Sources(*urls, [], None, lambda _: None, **options | changes).read())


def test_messages_come_whole_and_stay_unread(dovecot, monkeypatch):
    monkeypatch.setattr(imap, "BATCH_MESSAGES", 2)
    ham = [item for item in read(dovecot, "inbox") if not item.spam]
    assert [item.raw for item in ham] == [
        invented(n, False).replace(b"\n", b"\r\n") for n in range(5)
    ]
    assert ham[4].source == f"{dovecot.url}/INBOX/;UID=5"
    with dovecot.login(USER) as client:
        _, [status] = client.status("INBOX", "(MESSAGES RECENT UNSEEN)")
    assert status.endswith(b"(MESSAGES 6 RECENT 6 UNSEEN 6)")


def test_a_whole_account_leaves_out_junk_by_name_and_by_flag(dovecot):
    found = {(folder_of(i.source).removeprefix(dovecot.url), i.spam) for i in read(dovecot, "")}
    assert found == {
        ("/INBOX", False),
        ("/Lists.Büro 1", False),
        ("/Junk", True),
        ("/Junk.Old", True),
    }


@pytest.mark.parametrize("folder", ["Lists", "Lists/Büro 1", "Lists.B%C3%BCro%201/"])
def test_spellings_of_a_folder(dovecot, folder):
    assert sum(not item.spam for item in read(dovecot, folder)) == 2


@pytest.mark.parametrize(
    ("folder", "changes", "cause"),
    [
        ("INBOX", {"imap_ca_file": None}, "certificate is not trusted"),
        (
            "INBOX",
            {"imap_password": lambda _: "wrong"},
            "password was refused: .*AUTHENTICATIONFAILED",
        ),
        ("Inbx", {}, "no folder Inbx; it has Bad, INBOX"),
        ("Void", {}, "holds no messages"),
    ],
)
def test_failures_name_the_cause(dovecot, folder, changes, cause):
    with pytest.raises(SpamfilterError, match=cause):
        read(dovecot, folder, **changes)


def test_a_wrong_authority_is_not_answered_with_the_option_that_named_it(dovecot):
    with Dovecot(tls=True) as other, pytest.raises(SpamfilterError, match="signed by") as error:
        read(dovecot, "INBOX", imap_ca_file=other.ca_file)
    assert "--imap-ca-file" not in str(error.value)


def test_a_token_is_not_sent_to_a_server_that_takes_none(dovecot):
    with pytest.raises(SpamfilterError, match=r"takes no token, so none was sent .*PLAIN"):
        read(dovecot, "INBOX", imap_oauth=True)


@pytest.mark.parametrize("mechanism", ["xoauth2", "oauthbearer"])
def test_a_server_that_takes_only_tokens(mechanism):
    with Dovecot(tls=True, oauth=mechanism) as server:
        server.url = f"imaps://{USER}@localhost:{server.tls_port}"
        with imaplib.IMAP4("127.0.0.1", server.port, timeout=60) as client:
            assert "LOGINDISABLED" in client.capabilities
        with pytest.raises(SpamfilterError, match=r"takes no password.*--imap-oauth"):
            read(server, "INBOX")
        assert USER not in server.log
        with pytest.raises(SpamfilterError, match=r"token was refused: .*AUTHENTICATIONFAILED"):
            read(server, "INBOX", imap_oauth=True, imap_password=lambda _: "expired")
        command = ["train", "--dry-run", "--imap-ca-file", server.ca_file, "--imap-oauth"]
        command += ["--ham", f"{server.url}/INBOX", "--spam", f"{server.url}/Absent"]
        said = spamfilter(*command, status=1, SPAMFILTERD_IMAP_PASSWORD=server.token(USER)).stderr
        assert "INBOX" in said and "refused" not in said


@pytest.mark.parametrize("url", ["imaps://ann:secret@localhost/A", "imap://ann:secret@localhost/A"])
def test_a_password_in_the_address_is_refused_and_not_repeated(url):
    with pytest.raises(SpamfilterError) as error:
        imap.parse_url(url)
    assert "secret" not in str(error.value)


def test_the_command_takes_the_password_from_a_file_or_the_environment(dovecot, tmp_path):
    command = ["train", "--dry-run", "--imap-ca-file", dovecot.ca_file]
    command += ["--ham", f"{dovecot.url}/INBOX", "--spam", f"{dovecot.url}/Junk"]
    assert "needs a password" in spamfilter(*command, status=1).stderr
    (tmp_path / "password").write_bytes(dovecot.password.encode() + b"\r\n")
    from_file = spamfilter(*command, "--imap-password-file", tmp_path / "password").stdout
    assert "5 ham and 7 spam" in from_file
    password = {"SPAMFILTERD_IMAP_PASSWORD": dovecot.password}
    assert spamfilter(*command, **password).stdout == from_file
    elsewhere = f"imaps://{USER}@127.0.0.1:{dovecot.tls_port}/Bad"
    assert (
        "several servers" in spamfilter(*command, "--spam", elsewhere, status=1, **password).stderr
    )
