"""Labelled mail for training and evaluation, streamed from files and IMAP folders.

Each message comes once, as it was received, under the label of the nearest path that was named.
Junk, Trash, Sent and Drafts beneath a ham path are left out. Unreadable files go to `on_error`; a
missing class, or a path that is missing or holds no mail, raises SpamfilterError.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.files import STANDARD_INPUT, OnError, Stored, no_messages, read_path
from spamfilterd.mailboxes.imap import Location, parse_url, read_imap
from spamfilterd.mailboxes.importing import as_received, is_leftover, is_not_ham_folder

_NOT_HAM = "Junk, Trash, Sent and Drafts are not taken as ham unless named"
_URL = re.compile(r"[A-Za-z]+://")
_MAILBOX_SUFFIX = re.compile(r"(?i)(\.(mbox|mbx|sbd))?(\.gz)?$")


class Labelled(NamedTuple):
    source: str
    raw: bytes
    spam: bool


class _Root(NamedTuple):
    name: str
    place: str | Location  # a real path, or an IMAP folder
    spam: bool | None  # None: each file's name says


@dataclass
class Sources:
    ham: Sequence[str]
    spam: Sequence[str]
    named: Sequence[str]  # folders whose file names start with HAM. or SPAM.
    on_error: OnError
    on_left_out: Callable[[str], None]
    imap_password: Callable[[Location], str]
    imap_ca_file: Path | None = None
    imap_oauth: bool = False  # the password is an access token

    def read(self, allow_empty: bool = False) -> Iterator[Labelled]:
        """What can be checked or asked before reading is, at once."""
        roots = self._roots(allow_empty)
        passwords: dict[str, str] = {}
        for name, place, _ in roots:
            if isinstance(place, Location):
                if place.account not in passwords:
                    passwords[place.account] = self.imap_password(place)
            elif not allow_empty and _is_empty_folder(name):
                raise SpamfilterError(no_messages(name))
        return self._read(roots, passwords, allow_empty)

    def _read(
        self, roots: list[_Root], passwords: dict[str, str], allow_empty: bool
    ) -> Iterator[Labelled]:
        places = {root.place for root in roots}
        seen = set()
        for root in roots:
            if isinstance(root.place, Location):
                found = self._read_imap(root, root.place, passwords[root.place.account], places)
            else:
                found = self._read_files(root, root.place, places)
            empty, leftovers = True, 0
            for source, raw in found:
                if is_leftover(source, raw):
                    leftovers += 1
                    continue
                spam = self._label_by_name(source) if root.spam is None else root.spam
                if spam is not None:
                    empty = False
                    seen.add(spam)
                    yield Labelled(source, as_received(raw), spam)
            if leftovers:
                self.on_left_out(f"{root.name}: {leftovers:,} deleted or placeholder messages")
            if empty and allow_empty:
                self.on_error(no_messages(root.name))
            elif empty:
                raise SpamfilterError(no_messages(root.name))
        if len(seen) < 2 and not allow_empty:
            missing = "HAM." if True in seen else "SPAM."
            raise SpamfilterError(
                f"both ham and spam are needed: no file name starts with {missing}"
            )

    def _roots(self, allow_missing_class: bool) -> list[_Root]:
        roots: dict[str | Location, _Root] = {}
        for names, spam in ((self.ham, False), (self.spam, True), (self.named, None)):
            for name in names:
                place = _place(name)
                both = place in roots and roots[place].spam != spam
                roots[place] = _Root(name, place, None if both else spam)
                if both and not _has_labelled_names(name):
                    raise SpamfilterError(f"{name} is given as both ham and spam")
                if spam is None and not _has_labelled_names(name):
                    raise SpamfilterError(
                        f"{name} is not a folder of files named HAM.* and SPAM.*; "
                        "label other mail with --ham and --spam"
                    )
        labels = {root.spam for root in roots.values()}
        if None not in labels and len(labels) < (1 if allow_missing_class else 2):
            flags = [
                flag for flag, spam in (("--ham", False), ("--spam", True)) if spam not in labels
            ]
            raise SpamfilterError(f"both ham and spam are needed: add {' and '.join(flags)}")
        return list(roots.values())

    def _read_files(self, root: _Root, real: str, places: set[str | Location]) -> Iterator[Stored]:
        start = len(os.path.join(root.name, ""))
        real_prefix = os.path.join(real, "")

        def skip(path: str) -> bool:
            if real_prefix + path[start:] in places:
                return True
            if root.spam is False and _is_not_ham(path):
                self.on_left_out(f"{path}: {_NOT_HAM}")
                return True
            return False

        return read_path(root.name, self.on_error, skip)

    def _read_imap(
        self, root: _Root, location: Location, password: str, places: set[str | Location]
    ) -> Iterator[Stored]:
        named = {
            place.folder.replace("/", ".")
            for place in places
            if isinstance(place, Location) and place.account == location.account
        }

        def skip(folder: str, not_ham: bool) -> bool:
            if folder.replace("/", ".") in named:
                return True
            if not root.spam and not_ham:
                self.on_left_out(f"{location.account}/{folder}: {_NOT_HAM}")
                return True
            return False

        return read_imap(location, password, self.imap_ca_file, skip, self.imap_oauth)

    def _label_by_name(self, source: str) -> bool | None:
        spam = _label_in_name(os.path.basename(source))
        if spam is None:
            self.on_error(f"{source}: its name starts with neither HAM. nor SPAM.")
        return spam


def folder_of(source: str) -> str:
    """The IMAP folder, mbox, Maildir or plain folder that a message came from."""
    if _URL.match(source):
        return source.rpartition("/;UID=")[0]
    mbox, colon, number = source.rpartition(":")
    if colon and number.isdigit() and not os.path.exists(source):
        return mbox
    if source == STANDARD_INPUT:
        return source
    folder = os.path.dirname(source)
    return (
        os.path.dirname(folder) if os.path.basename(folder) in ("cur", "new") else folder
    ) or "."


def _place(name: str) -> str | Location:
    if name == STANDARD_INPUT:
        return name
    if _URL.match(name):
        return parse_url(name)
    try:
        os.stat(name)
    except OSError as error:
        raise SpamfilterError(f"{name}: {error.strerror}") from error
    return os.path.realpath(name)


def _is_empty_folder(path: str) -> bool:
    problems: list[str] = []
    return os.path.isdir(path) and not next(read_path(path, problems.append), None) and not problems


def _label_in_name(name: str) -> bool | None:
    return {"HAM.": False, "SPAM.": True}.get(name[: name.find(".") + 1].upper())


def _has_labelled_names(folder: str) -> bool:
    if not os.path.isdir(folder):
        return False
    return any(_label_in_name(name) is not None for name in os.listdir(folder))


def _is_not_ham(path: str) -> bool:
    name = _MAILBOX_SUFFIX.sub("", path.rpartition("/")[2], count=1)
    if not any(map(is_not_ham_folder, name.split("."))):
        return False
    # Maildir++ spells Lists/Junk as ".Lists.Junk"; a file "spam.eml" is only a message.
    return is_not_ham_folder(name.removeprefix("INBOX.")) or os.path.isdir(path)
