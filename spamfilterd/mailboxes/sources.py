"""Labelled mail for training and evaluation, streamed from files and IMAP folders.

Each message comes once, as it was received, under the label of the nearest path that was named.
Junk, Trash, Sent and Drafts beneath a ham path are left out, and a path with no mail is passed
over. Unreadable files go to `on_error`. A missing path, or a class with no mail at all, raises
SpamfilterError.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.files import STANDARD_INPUT, OnError, Stored, no_messages, read_path
from spamfilterd.mailboxes.folder_names import is_junk_folder, is_not_ham_folder
from spamfilterd.mailboxes.imap import Location, read_imap
from spamfilterd.mailboxes.importing import as_received, is_leftover
from spamfilterd.mailboxes.roots import URL, Labelling, Root, find_roots, label_in_name
from spamfilterd.mailboxes.selection import Labelled, Selection
from spamfilterd.mailboxes.takeout import gmail_labels

__all__ = ["Labelled", "Sources", "folder_of"]

_NOT_HAM = "Junk, Trash, Sent and Drafts are not taken as ham unless named"
_MAILBOX_SUFFIX = re.compile(r"(?i)(\.(mbox|mbx|sbd))?(\.(gz|bz2|xz|zst))?$")
_IN_MAILDIR = re.compile(r"/(?:cur|new)/\d+\.[^/]*$")
_CLASSES = {Labelling.HAM: [False], Labelling.SPAM: [True]}


@dataclass
class Sources:
    ham: Sequence[str]
    spam: Sequence[str]
    both: Sequence[str]  # whole mailboxes, and folders whose file names start with HAM. or SPAM.
    on_error: OnError
    on_left_out: Callable[[str], None]
    imap_password: Callable[[Location], str]
    imap_ca_file: Path | None = None
    imap_oauth: bool = False  # the password is an access token
    selection: Selection = field(default_factory=Selection)

    def read(self, needs_both_classes: bool = True) -> Iterator[Labelled]:
        """What can be checked or asked before reading is, at once."""
        roots = find_roots(self.ham, self.spam, self.both, needs_both_classes)
        passwords: dict[str, str] = {}
        for root in roots:
            if isinstance(root.place, Location) and root.place.account not in passwords:
                passwords[root.place.account] = self.imap_password(root.place)
        for spam in (False, True):
            of_class = _roots_of_class(roots, spam)
            if needs_both_classes and all(_is_empty_folder(root.name) for root in of_class):
                raise SpamfilterError(_no_mail(of_class, spam))
        return self.selection.sampled(self._read(roots, passwords))

    def _read(self, roots: list[Root], passwords: dict[str, str]) -> Iterator[Labelled]:
        seen = set()
        named = _Named(roots)
        for root in roots:
            if isinstance(root.place, Location):
                found = self._read_imap(root, root.place, passwords[root.place.account], named)
            else:
                found = self._read_files(root, root.place, named)
            left_out: Counter[str] = Counter()
            is_empty = True
            for source, raw in found:
                is_empty = False
                spam = self._class_of(root, source, raw, named)
                if isinstance(spam, str):
                    left_out[spam] += 1
                else:
                    seen.add(spam)
                    yield Labelled(source, as_received(raw), spam, root.owner)
            for reason, count in left_out.items():
                if reason:
                    self.on_left_out(f"{root.name}: {count:,} {reason}")
            if is_empty and not root.owner:
                self.on_left_out(no_messages(root.name))
        for spam in (False, True):
            if spam not in seen and (of_class := _roots_of_class(roots, spam)):
                raise SpamfilterError(_no_mail(of_class, spam))

    def _class_of(self, root: Root, source: str, raw: bytes, named: "_Named") -> bool | str:
        """Whether a message is spam. Or else why it is left out, if that is worth saying."""
        if is_leftover(source, raw):
            return "deleted or placeholder messages"
        if self.selection.is_too_old(raw):
            return "" if root.owner else "messages from before --since"
        if root.labelling is Labelling.BY_FILE_NAME:
            if (spam := label_in_name(os.path.basename(source))) is None:
                self.on_error(f"{source}: its name starts with neither HAM. nor SPAM.")
            return "" if spam is None else spam
        if (labels := gmail_labels(raw)) is not None and not _is_in_own_folder(source, root):
            return _class_by_gmail_labels(root, labels, named)
        return _is_spam_path(root, folder_of(source) if root.owner else "")

    def _read_files(self, root: Root, real: str, named: "_Named") -> Iterator[Stored]:
        start = len(os.path.join(root.name, ""))
        real_prefix = os.path.join(real, "")

        def skip(path: str) -> bool:
            if real_prefix + path[start:] in named.places:
                return True
            if _IN_MAILDIR.search(path) and root.labelling is not Labelling.BY_FILE_NAME:
                spam = _is_spam_path(root, os.path.dirname(path))
                return self.selection.rules_out_file(path, spam)
            if root.labelling is Labelling.BY_FOLDER:
                levels = _levels(path)
                return any(is_not_ham_folder(one) and not is_junk_folder(one) for one in levels)
            if root.labelling is Labelling.HAM and any(map(is_not_ham_folder, _levels(path))):
                self.on_left_out(f"{path}: {_NOT_HAM}")
                return True
            return False

        return read_path(root.name, self.on_error, skip)

    def _read_imap(
        self, root: Root, location: Location, password: str, named: "_Named"
    ) -> Iterator[Stored]:
        folders = {
            place.folder.replace("/", ".")
            for place in named.places
            if isinstance(place, Location) and place.account == location.account
        }

        def skip(folder: str, not_ham: bool) -> bool:
            if folder.replace("/", ".") in folders:
                return True
            if root.labelling is Labelling.HAM and not_ham:
                self.on_left_out(f"{location.account}/{folder}: {_NOT_HAM}")
                return True
            return False

        return read_imap(location, password, self.imap_ca_file, skip, self.imap_oauth)


class _Named:
    """What was given as a path of its own, and so is not read as part of another."""

    def __init__(self, roots: list[Root]) -> None:
        self.places = {root.place for root in roots if not root.gmail_label}
        self.gmail_labels = [root.gmail_label for root in roots if root.gmail_label]


def folder_of(source: str) -> str:
    """The IMAP folder, mbox, Maildir or plain folder that a message came from."""
    if URL.match(source):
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


def _roots_of_class(roots: list[Root], spam: bool) -> list[Root]:
    return [root for root in roots if spam in _CLASSES.get(root.labelling, [False, True])]


def _no_mail(roots: list[Root], spam: bool) -> str:
    kind = "spam" if spam else "ham"
    if roots[0].labelling is Labelling.BY_FILE_NAME:
        return f"both ham and spam are needed: no file name starts with {kind.upper()}."
    if len(roots) == 1 and roots[0].labelling is not Labelling.BY_FOLDER:
        return f"{no_messages(roots[0].name)} that can be taken as {kind}"
    where = "Junk folder" if spam and roots[0].labelling is Labelling.BY_FOLDER else "path"
    return f"both ham and spam are needed: no {where} holds any {kind}"


def _is_empty_folder(path: str) -> bool:
    problems: list[str] = []
    return os.path.isdir(path) and not next(read_path(path, problems.append), None) and not problems


def _levels(path: str) -> list[str]:
    """The folder names that a path's last step stands for. Maildir++ joins them with dots."""
    name = _MAILBOX_SUFFIX.sub("", path.rpartition("/")[2], count=1)
    levels = name.split(".")
    if len(levels) > 1 and any(map(is_not_ham_folder, levels)) and not os.path.isdir(path):
        return [name.removeprefix("INBOX.")]  # a file "spam.eml" is only a message
    return levels


def _is_spam_path(root: Root, folder: str) -> bool:
    if root.labelling is not Labelling.BY_FOLDER:
        return root.labelling is Labelling.SPAM
    beneath = _MAILBOX_SUFFIX.sub("", folder[len(root.name.rstrip("/")) :], count=1)
    return any(map(is_junk_folder, re.split(r"[/.]", beneath)))


def _is_in_own_folder(source: str, root: Root) -> bool:
    """Whether a message that was in Takeout has since been put in a Maildir, which then decides."""
    return bool(root.owner or _IN_MAILDIR.search(source))


def _class_by_gmail_labels(root: Root, labels: list[str], named: _Named) -> bool | str:
    lowered = [label.lower() for label in labels]
    meant = next((label for label in named.gmail_labels[::-1] if label in lowered), "")
    if meant != root.gmail_label:
        return ""
    is_junk = any(map(is_junk_folder, labels))
    # Takeout can also write one file for each label. Giving that file names the label.
    file = _MAILBOX_SUFFIX.sub("", os.path.basename(root.name), count=1).lower()
    if meant or (file in lowered and root.labelling is Labelling.SPAM):
        return root.labelling is Labelling.SPAM
    if root.labelling is Labelling.SPAM:
        return is_junk or "messages that are not labelled Spam"
    if is_junk and root.labelling is Labelling.BY_FOLDER:
        return True
    is_other = any(
        is_not_ham_folder(label) or label == "chat" for label in lowered if label != file
    )
    return "messages labelled Spam, Trash, Sent, Drafts or Chat" if is_other else False
