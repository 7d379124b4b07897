"""Read mail from `imaps://user@host[:port]/Folder`, changing nothing on the server.

The server's certificate and name are verified before the password is sent. Folders are opened
read-only and flags stay as they are. Any failure raises SpamfilterError, because a model should
not quietly be trained on half a folder. Memory is bounded by BATCH_BYTES plus one message.
"""

import re
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.files import Stored
from spamfilterd.mailboxes.folder_names import is_not_ham_folder
from spamfilterd.mailboxes.mbox import KEPT_BYTES

DEFAULT_PORT = 993
TIMEOUT_SECONDS = 60
LOGOUT_SECONDS = 2
BATCH_BYTES = 8 << 20
BATCH_MESSAGES = 200

_URL = re.compile(
    r"(?i)imaps://(?P<user>[^/]+)@(?P<host>\[[0-9a-f:.]+\]|[^/:@\[\]]+)(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<folder>.*))?"
)
_NOT_HAM_FLAGS = {"\\junk", "\\trash", "\\sent", "\\drafts"}
_COPY_FLAGS = {"\\all", "\\flagged", "\\important"}  # views of mail that is filed elsewhere
_EMPTY_FLAGS = {"\\noselect", "\\nonexistent"}


@dataclass(frozen=True)
class Location:
    user: str
    host: str
    port: int
    folder: str  # empty for the whole account

    @property
    def account(self) -> str:
        port = "" if self.port == DEFAULT_PORT else f":{self.port}"
        return f"imaps://{self.user}@{self.host}{port}"


class Folder(NamedTuple):
    name: str
    delimiter: str
    flags: set[str]


def parse_url(url: str) -> Location:
    """Errors never repeat `url`: it may hold a password."""
    parts = _URL.fullmatch(url)
    if not parts or int(parts["port"] or 0) > 65535:
        raise SpamfilterError("an IMAP source must look like imaps://user@host[:port]/Folder")
    if ":" in parts["user"]:
        raise SpamfilterError(
            "an imaps:// address must not hold the password, which other users could see there; "
            "use --imap-password-file"
        )
    port = int(parts["port"] or DEFAULT_PORT)
    folder = re.sub(r"(?i)^inbox\b(?![ -])", "INBOX", unquote(parts["folder"] or "").rstrip("/"))
    return Location(unquote(parts["user"]), parts["host"].lower(), port, folder)


def read_imap(
    location: Location,
    password: str,
    ca_file: Path | None,
    skip: Callable[[str, bool], bool],
    is_token: bool = False,
) -> Iterator[Stored]:
    """The folder's messages and those of the folders beneath it.

    `skip(folder, is Junk or the like)` is asked about each folder beneath. With `is_token`,
    the password is an OAuth 2.0 access token.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SpamfilterError(f"{ca_file}: no usable certificates: {error.strerror}") from error
    # From Python 3.13, an authority that openssl made with its defaults would be refused.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    try:
        host = location.host.strip("[]")
        with IMAPClient(
            host, location.port, ssl_context=context, timeout=TIMEOUT_SECONDS
        ) as client:
            try:
                _log_in(client, location, password, is_token)
                for folder in _chosen(_list_folders(client), location, skip):
                    yield from _read_folder(client, folder, f"{location.account}/{folder.name}")
            finally:
                client.socket().settimeout(LOGOUT_SECONDS)
    except ssl.SSLCertVerificationError as error:
        advice = "name a private authority with --imap-ca-file"
        if ca_file:
            advice = f"it must be for {location.host}, and signed by an authority in {ca_file}"
        raise SpamfilterError(
            f"{location.account}: the server's certificate is not trusted "
            f"({error.verify_message}); {advice}"
        ) from error
    except (OSError, UnicodeError, IMAPClientError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SpamfilterError(f"{location.account}: {cause}") from error


def _log_in(client: IMAPClient, location: Location, password: str, is_token: bool) -> None:
    """The secret is sent only in a way that the server has offered."""
    offered = {word.decode(errors="replace") for word in client.capabilities()}
    secret = "token" if is_token else "password"
    if is_token:
        ways = {"AUTH=XOAUTH2": client.oauth2_login, "AUTH=OAUTHBEARER": client.oauthbearer_login}
    else:
        ways = {"AUTH=PLAIN": client.plain_login}  # unlike LOGIN, it carries any characters
    log_in = next((ways[name] for name in ways if name in offered), None)
    if not log_in and not is_token and "LOGINDISABLED" not in offered:
        log_in = client.login
    if not log_in:
        mechanisms = ", ".join(sorted(word[5:] for word in offered if word.startswith("AUTH=")))
        advice = "; give --imap-oauth and an access token" if "OAUTH" in mechanisms else ""
        raise SpamfilterError(
            f"{location.account}: the server takes no {secret}, so none was sent "
            f"(it offers {mechanisms or 'no way to log in'}){advice}"
        )
    try:
        log_in(location.user, password)
    except LoginError as error:
        reason = str(error).replace(password, "...")
        raise SpamfilterError(
            f"{location.account}: the user or {secret} was refused: {reason}"
        ) from None


def _list_folders(client: IMAPClient) -> list[Folder]:
    return sorted(
        Folder(name, (delimiter or b"/").decode(), {flag.decode().lower() for flag in flags})
        for flags, delimiter, name in client.list_folders()
    )


def _chosen(
    folders: list[Folder], location: Location, skip: Callable[[str, bool], bool]
) -> Iterator[Folder]:
    skipped: tuple[str, ...] = ()
    found = False
    for folder in folders:
        # In an address, "/" parts the levels whatever the server uses.
        levels = folder.name.split(folder.delimiter)
        wanted = location.folder.replace("/", folder.delimiter).split(folder.delimiter)
        depth = len(wanted) if location.folder else 0
        if levels[:depth] != wanted[:depth] or folder.name.startswith(skipped):
            continue
        found = True
        if len(levels) > depth:
            not_ham = folder.flags & _NOT_HAM_FLAGS or any(map(is_not_ham_folder, levels[depth:]))
            if folder.flags & _COPY_FLAGS or skip(folder.name, bool(not_ham)):
                skipped += (folder.name + folder.delimiter,)
                continue
        if not folder.flags & _EMPTY_FLAGS:
            yield folder
    if not found:
        names = ", ".join(folder.name for folder in folders[:20])
        raise SpamfilterError(f"{location.account}: no folder {location.folder}; it has {names}")


def _read_folder(client: IMAPClient, folder: Folder, url: str) -> Iterator[Stored]:
    client.select_folder(folder.name, readonly=True)
    uids = sorted(client.search("UNDELETED"))
    for start in range(0, len(uids), BATCH_MESSAGES):
        batch, weight = [], 0
        for uid, items in client.fetch(uids[start : start + BATCH_MESSAGES], "RFC822.SIZE").items():
            batch.append(uid)
            weight += items.get(b"RFC822.SIZE", 0)
            if weight >= BATCH_BYTES:
                yield from _fetch(client, batch, url)
                batch, weight = [], 0
        yield from _fetch(client, batch, url)


def _fetch(client: IMAPClient, uids: list[int], url: str) -> Iterator[Stored]:
    for uid, items in client.fetch(uids, f"BODY.PEEK[]<0.{KEPT_BYTES}>").items():
        if raw := items.get(b"BODY[]<0>") or items.get(b"BODY[]"):  # none if it has been deleted
            yield Stored(f"{url}/;UID={uid}", raw)
