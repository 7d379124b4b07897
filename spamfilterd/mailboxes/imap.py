"""Read mail from `imaps://user@host[:port]/Folder`, changing nothing on the server.

The server's certificate and name are verified before the password is sent. Folders are opened
read-only and flags stay as they are. Any failure raises SpamfilterError, because a model should
not quietly be trained on half a folder. Memory is bounded by BATCH_BYTES plus one message.
"""

import base64
import imaplib
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.files import Stored
from spamfilterd.mailboxes.importing import is_not_ham_folder
from spamfilterd.mailboxes.mbox import KEPT_BYTES

DEFAULT_PORT = 993
TIMEOUT_SECONDS = 60
BATCH_BYTES = 8 << 20
BATCH_MESSAGES = 200

_URL = re.compile(
    r"(?i)imaps://(?P<user>[^/]+)@(?P<host>\[[0-9a-f:.]+\]|[^/:@\[\]]+)(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<folder>.*))?"
)
_LISTED = re.compile(rb'\((?P<flags>[^)]*)\) (?:"\\?(?P<delimiter>.)"|NIL) (?P<name>.*)', re.I)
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
    quoted: str  # as the server spells it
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
    location: Location, password: str, ca_file: Path | None, skip: Callable[[str, bool], bool]
) -> Iterator[Stored]:
    """The folder's messages and those of the folders beneath it.

    `skip(folder, is Junk or the like)` is asked about each folder beneath.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SpamfilterError(f"{ca_file}: no usable certificates: {error.strerror}") from error
    try:
        host = location.host.strip("[]")
        client = imaplib.IMAP4_SSL(
            host, location.port, ssl_context=context, timeout=TIMEOUT_SECONDS
        )
        try:
            _log_in(client, location, password)
            for folder in _chosen(_list_folders(client), location, skip):
                yield from _read_folder(client, folder, f"{location.account}/{folder.name}")
        finally:
            with suppress(OSError, imaplib.IMAP4.error):
                client.sock.settimeout(2)
                client.logout()
    except ssl.SSLCertVerificationError as error:
        raise SpamfilterError(
            f"{location.account}: the server's certificate is not trusted "
            f"({error.verify_message}); name a private authority with --imap-ca-file"
        ) from error
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SpamfilterError(f"{location.account}: {cause}") from error


def _log_in(client: imaplib.IMAP4, location: Location, password: str) -> None:
    try:
        if "AUTH=PLAIN" in client.capabilities:  # unlike LOGIN, it carries any characters
            client.authenticate("PLAIN", lambda _: f"\0{location.user}\0{password}".encode())
        else:
            client.login(_quote(location.user), password)
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error:
        raise SpamfilterError(f"{location.account}: the user or password was refused") from None


def _quote(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _data(reply: tuple[str, list[Any]]) -> list[Any]:
    status, data = reply
    if status != "OK":
        raise imaplib.IMAP4.error(data[-1].decode(errors="replace"))
    return [item for item in data if item]


def _decode_name(name: str) -> str:
    """From the modified UTF-7 of RFC 3501, section 5.1.3."""

    def decode(run: re.Match[str]) -> str:
        coded = base64.b64decode(run[1] + "==", altchars=b"+,")
        return coded.decode("utf-16-be", "replace") or "&"

    return re.sub(r"&((?:[A-Za-z0-9+,]{4})*(?:[A-Za-z0-9+,]{2,3})?)-", decode, name)


def _list_folders(client: imaplib.IMAP4) -> list[Folder]:
    folders = []
    for item in _data(client.list()):
        line, literal = item if isinstance(item, tuple) else (item, None)
        if not (listed := _LISTED.fullmatch(line)):
            raise imaplib.IMAP4.error("the server's list of folders is malformed")
        name = (literal or listed["name"]).decode(errors="replace")
        if not literal and name.startswith('"'):
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        flags = set(listed["flags"].decode().lower().split())
        delimiter = (listed["delimiter"] or b"/").decode()
        folders.append(Folder(_decode_name(name), _quote(name), delimiter, flags))
    return sorted(folders)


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


def _number(name: bytes, reply: bytes) -> int:
    found = re.search(rb"(?i)\b" + name + rb" (\d+)", reply)
    return int(found[1]) if found else 0


def _read_folder(client: imaplib.IMAP4, folder: Folder, url: str) -> Iterator[Stored]:
    if not int(_data(client.select(folder.quoted, readonly=True))[-1]):
        return
    batch: list[str] = []
    weight = 0
    for line in _data(client.uid("FETCH", "1:*", "(FLAGS RFC822.SIZE)")):
        size = _number(rb"RFC822\.SIZE", line)
        if not size or b"\\deleted" in line.lower():
            continue
        batch.append(str(_number(b"UID", line)))
        weight += size
        if weight >= BATCH_BYTES or len(batch) == BATCH_MESSAGES:
            yield from _fetch(client, batch, url)
            batch, weight = [], 0
    if batch:
        yield from _fetch(client, batch, url)


def _fetch(client: imaplib.IMAP4, uids: list[str], url: str) -> Iterator[Stored]:
    items = _data(client.uid("FETCH", ",".join(uids), f"(BODY.PEEK[]<0.{KEPT_BYTES}>)"))
    for item, rest in zip(items, [*items[1:], b""], strict=False):
        if isinstance(item, tuple):  # the UID may come before the text or after it
            uid = _number(b"UID", item[0]) or _number(b"UID", rest)
            yield Stored(f"{url}/;UID={uid}", item[1])
