"""Stream messages from files, folders, Maildirs, mboxes and standard input, gzipped or not.

Order is fixed: names sort within a folder. What cannot be read goes to `on_error` as one line, and
reading goes on; so does a named path that holds no mail. Nothing is raised. Memory is bounded by
one message and one folder's file names.
"""

import gzip
import os
import re
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase, BufferedReader, FileIO, RawIOBase
from typing import NamedTuple, cast

from spamfilterd.mailboxes.mbox import CHUNK_BYTES, read_whole, split_messages

STANDARD_INPUT = "-"
OnError = Callable[[str], None]
Skip = Callable[[str], bool]

# What mail servers, clients and file managers keep beside the mail.
_HOUSEKEEPING = re.compile(
    r"dovecot(\.(list\.index|index|mailbox\.log).*|-(uidlist|uidvalidity|keywords|acl).*)"
    r"|courierimap\w+|maildirfolder|maildirsize|\.?subscriptions|cyrus\.(index|cache|header|squat)"
    r"|\.(imap|git|notmuch|mh_sequences|uidvalidity|mbsyncstate|DS_Store)|\._.*|__MACOSX"
    r"|(?i:thumbs\.db|desktop\.ini)|.*\.msf|(msgFilterRules|popstate)\.dat|table_of_contents"
)
_NOT_MAIL = {
    b"\xfd7zXZ\0": "an xz archive; unpack it first",
    b"BZh91AY&SY": "a bzip2 archive; unpack it first",
    b"\x28\xb5\x2f\xfd": "a zstd archive; unpack it first",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"!BDN": "an Outlook data file; export the mail as mbox or .eml",
    b"\xd0\xcf\x11\xe0": "an Outlook or Office file; export the mail as mbox or .eml",
    b"\xff\xfe": "UTF-16 text, not mail as it was sent; save it as UTF-8",
    b"\xfe\xff": "UTF-16 text, not mail as it was sent; save it as UTF-8",
}
_SIGNATURES = tuple(_NOT_MAIL)


class Stored(NamedTuple):
    source: str  # the file's path; in an mbox, "path:N" with N from 1
    raw: bytes


def read_mailboxes(paths: Iterable[str | os.PathLike[str]], on_error: OnError) -> Iterator[Stored]:
    """Every message under `paths`; no paths, or "-", is standard input."""
    accounted_for = False

    def report(problem: str) -> None:
        nonlocal accounted_for
        accounted_for = True
        on_error(problem)

    for path in [os.fspath(given) for given in paths] or [STANDARD_INPUT]:
        accounted_for = False
        for stored in read_path(path, report):
            accounted_for = True
            yield stored
        if not accounted_for:
            on_error(no_messages(path))


def no_messages(path: str) -> str:
    return f"{'standard input' if path == STANDARD_INPUT else path}: it holds no messages"


def read_path(path: str, on_error: OnError, skip: Skip | None = None) -> Iterator[Stored]:
    """One path's messages, if any. `skip` is asked about each file and folder beneath it."""
    if path != STANDARD_INPUT and os.path.isdir(path):
        return _read_folder(path, on_error, skip, frozenset())
    return _read_file(path, on_error)


def _is_maildir_part(folder: str) -> bool:
    parent, name = os.path.split(os.path.abspath(folder))
    return name in ("cur", "new", "tmp") and all(
        os.path.isdir(os.path.join(parent, part)) for part in ("cur", "new")
    )


def _read_folder(
    folder: str, on_error: OnError, skip: Skip | None, ancestors: frozenset[str]
) -> Iterator[Stored]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link back up the tree
        return
    try:
        with os.scandir(folder) as entries:
            # A link's kind is looked up later, so that a bad one costs only itself.
            found = sorted((entry.name, entry.is_file(follow_symlinks=False)) for entry in entries)
    except OSError as error:
        on_error(f"{folder}: {error.strerror}")
        return
    in_maildir = _is_maildir_part(folder)
    prefix = os.path.join(folder, "")
    for name, is_file in found:
        path = prefix + name
        if _HOUSEKEEPING.fullmatch(name) or (skip and skip(path)):
            continue
        try:
            mode = stat.S_IFREG if is_file else os.stat(path).st_mode
        except OSError as error:
            on_error(f"{path}: {error.strerror}")
            continue
        if stat.S_ISREG(mode):
            yield from _read_file(path, on_error, one_message=in_maildir)
        elif not stat.S_ISDIR(mode):
            on_error(f"{path}: not a regular file")
        elif not (name == "tmp" and _is_maildir_part(path)):  # tmp holds unfinished deliveries
            yield from _read_folder(path, on_error, skip, ancestors | {real})


def _open(path: str) -> BufferedReader:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.buffer.closed:
            raise OSError("standard input is closed, or was already read")
        return BufferedReader(cast(RawIOBase, sys.stdin.buffer))
    return BufferedReader(FileIO(path))


def _read_file(path: str, on_error: OnError, one_message: bool = False) -> Iterator[Stored]:
    try:
        with _open(path) as file:
            stream: BufferedIOBase = file
            if file.peek(2)[:2] == b"\x1f\x8b":
                stream = gzip.GzipFile(fileobj=file)
            head = stream.read(CHUNK_BYTES)
            if kind := _not_mail(head):
                on_error(f"{path}: this is {kind}")
            elif not head.strip():
                return
            elif one_message:
                yield Stored(path, read_whole(head, stream.read))
            else:
                for number, raw in split_messages(head, stream.read):
                    yield Stored(f"{path}:{number}" if number else path, raw)
    except (OSError, EOFError, zlib.error) as error:
        on_error(f"{path}: {getattr(error, 'strerror', None) or error}")


def _not_mail(head: bytes) -> str | None:
    if head.startswith(_SIGNATURES):
        return next(kind for start, kind in _NOT_MAIL.items() if head.startswith(start))
    is_tar = head.startswith(b"ustar", 257) and b"\0" in head[:257]
    return "a tar archive; unpack it first" if is_tar else None
