"""Stream messages from files, folders, mailboxes and standard input, compressed or not.

Order is fixed: names sort within a folder. What cannot be read goes to `on_error` as one line, and
reading goes on; so does a named path that holds no mail. Nothing is raised. Memory is bounded by
one message and one folder's file names.
"""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader, BytesIO, FileIO, RawIOBase
from pathlib import Path
from typing import NamedTuple, cast

from spamfilterd.mailboxes import dbox
from spamfilterd.mailboxes.formats import not_mail, starts_like_mail, unpacked
from spamfilterd.mailboxes.mbox import CHUNK_BYTES, read_whole, split_messages

STANDARD_INPUT = "-"
OnError = Callable[[str], None]
Skip = Callable[[str], bool]

# What mail servers, clients and file managers keep beside the mail.
_HOUSEKEEPING = re.compile(
    r"dovecot(\.(list\.index|map\.index|index|mailbox\.log).*|-(uidlist|uidvalidity|keywords|acl).*)"
    r"|courierimap\w+|maildirfolder|maildirsize|\.?subscriptions|cyrus\.(index|cache|header|squat)"
    r"|\.(imap|git|notmuch|mh_sequences|uidvalidity|mbsyncstate|DS_Store|keep|gitkeep)|\._.*|__MACOSX"
    r"|(?i:thumbs\.db|desktop\.ini)|(msgFilterRules|popstate)\.dat|table_of_contents"
    r"|.*\.(msf|sieve|svbin|sieve\.log|plist|emlxpart)|\.dovecot\.lda-dupes.*|dovecot-attributes"
    r"|dbox-alt-root|fts-flatcurve|xapian-indexes|lucene-indexes"
)
# Plain texts can be labelled and scored too, if their names say that they are meant to be.
_NAMED_AS_MAIL = re.compile(r"(?i).*/(?:(?:HAM|SPAM)\.[^/]*|[^/]*\.(?:eml|txt)(?:\.\w+)?)")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})")
_EMLX_DELETED = 0x2


class Stored(NamedTuple):
    source: str  # the file's path; in an mbox, "path:N" with N from 1; in an mdbox, "folder:UID"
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
    return _reported(path, _read_file(path, is_named=True), on_error)


def is_maildir(folder: str) -> bool:
    return all(os.path.isdir(os.path.join(folder, part)) for part in ("cur", "new"))


def _is_maildir_part(folder: str) -> bool:
    parent, name = os.path.split(os.path.abspath(folder))
    return name in ("cur", "new", "tmp") and is_maildir(parent)


def _holds_no_mail(folder: str, name: str, siblings: Iterable[str]) -> bool:
    """Whether a folder is for unfinished deliveries, Apple Mail's files or an mdbox's storage."""
    if name == "Attachments":
        return "Messages" in siblings
    return (name == "tmp" and _is_maildir_part(folder)) or (
        name == "storage" and dbox.is_storage(folder)
    )


def _read_folder(
    folder: str, on_error: OnError, skip: Skip | None, ancestors: frozenset[str]
) -> Iterator[Stored]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link back up the tree
        return
    if os.path.basename(real) == dbox.FOLDER_NAME:
        yield from _reported(folder, _read_dbox(folder, on_error), on_error)
        return
    try:
        with os.scandir(folder) as entries:
            # A link's kind is looked up later, so that a bad one costs only itself.
            found = {entry.name: entry.is_file(follow_symlinks=False) for entry in entries}
    except OSError as error:
        on_error(f"{folder}: {error.strerror}")
        return
    in_maildir = _is_maildir_part(folder)
    prefix = os.path.join(folder, "")
    for name in sorted(found):
        path = prefix + name
        if _HOUSEKEEPING.fullmatch(name) or (skip and skip(path)):
            continue
        try:
            mode = stat.S_IFREG if found[name] else os.stat(path).st_mode
        except OSError as error:
            on_error(f"{path}: {error.strerror}")
            continue
        if stat.S_ISREG(mode):
            yield from _reported(path, _read_file(path, in_maildir=in_maildir), on_error)
        elif not stat.S_ISDIR(mode):
            on_error(f"{path}: not a regular file")
        elif not _holds_no_mail(path, name, found):
            yield from _read_folder(path, on_error, skip, ancestors | {real})


def _reported(path: str, messages: Iterator[Stored], on_error: OnError) -> Iterator[Stored]:
    try:
        yield from messages
    except OSError as error:
        on_error(f"{path}: {error.strerror or error}")


def _open(path: str) -> BufferedReader:
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.buffer.closed:
            raise OSError("standard input is closed, or was already read")
        return BufferedReader(cast(RawIOBase, sys.stdin.buffer))
    return BufferedReader(FileIO(path))


def _read_file(path: str, is_named: bool = False, in_maildir: bool = False) -> Iterator[Stored]:
    with _open(path) as file:
        stream = unpacked(file)
        head = stream.read(CHUNK_BYTES)
        if not head.strip():
            return
        if dbox.FILE_HEADER.match(head):
            if not os.path.basename(path).startswith("u."):
                raise OSError(
                    "this is an mdbox's storage; give its folder, or one under mailboxes/"
                )
            for _, place in dbox.file_messages(Path(path)):
                yield from _read_place(path, place)
        elif length := _emlx_length(path, head):
            yield from _read_emlx(path, read_whole(head, stream.read), length)
        elif kind := not_mail(head):
            raise OSError(f"this is {kind}")
        elif in_maildir:
            yield Stored(path, read_whole(head, stream.read))
        elif is_named or starts_like_mail(head) or _NAMED_AS_MAIL.fullmatch(path):
            for number, raw in split_messages(head, stream.read):
                yield Stored(f"{path}:{number}" if number else path, raw)
        else:
            raise OSError("it starts with no header field, so it is not taken for mail")


def _emlx_length(path: str, head: bytes) -> re.Match[bytes] | None:
    """Apple Mail writes a message's length, the message, and then a property list."""
    length = _EMLX_LENGTH.match(head)
    return length if length and (path.lower().endswith(".emlx") or b"<plist" in head) else None


def _read_emlx(path: str, data: bytes, length: re.Match[bytes]) -> Iterator[Stored]:
    end = length.end() + int(length[1])
    if (properties := data.rfind(b"<?xml")) > 0 and not data[end:].lstrip().startswith(b"<?xml"):
        end = (
            properties if b"<key>flags</key>" in data[properties:] else end
        )  # its line ends changed
    flags = _EMLX_FLAGS.search(data, end)
    if not (flags and int(flags[1]) & _EMLX_DELETED):
        yield Stored(path, data[length.end() : end])


def _read_dbox(folder: str, on_error: OnError) -> Iterator[Stored]:
    for source, place in dbox.folder_messages(Path(folder)):
        yield from _reported(source, _read_place(source, place), on_error)


def _read_place(source: str, place: dbox.Place | OSError) -> Iterator[Stored]:
    if isinstance(place, OSError):
        raise place
    stream = unpacked(BufferedReader(cast(RawIOBase, BytesIO(place.read()))))
    head = stream.read(CHUNK_BYTES)
    if kind := not_mail(head):
        raise OSError(f"this is {kind}")
    yield Stored(source, read_whole(head, stream.read))
