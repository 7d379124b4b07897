"""The paths and addresses that `train` and `evaluate` were given, each with how it is labelled.

Raises SpamfilterError for one that is missing or cannot be labelled, and for a missing class.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mailboxes.files import STANDARD_INPUT, is_maildir, read_path
from spamfilterd.mailboxes.imap import Location, parse_url
from spamfilterd.mailboxes.takeout import gmail_labels

URL = re.compile(r"[A-Za-z]+://")
_MAILBOX_FOLDER = re.compile(r"(?i)\.?(maildir|[ms]?dbox|mail)")


class Labelling(Enum):
    HAM = auto()
    SPAM = auto()
    BY_FILE_NAME = auto()  # HAM.* and SPAM.*
    BY_FOLDER = auto()  # a whole mailbox: Junk is spam, and most of the rest is ham


class Root(NamedTuple):
    name: str  # as it was given
    place: str | Location  # a real path, or an IMAP folder
    labelling: Labelling
    owner: str = ""
    gmail_label: str = ""  # then `name` is a Takeout mbox, and only this label of it is meant


def find_roots(
    ham: Sequence[str], spam: Sequence[str], both: Sequence[str], needs_both_classes: bool
) -> list[Root]:
    roots: dict[tuple[str | Location, str], Root] = {}
    for names, labelling in ((ham, Labelling.HAM), (spam, Labelling.SPAM), (both, None)):
        for given in _expanded(names):
            name, label = _split_gmail_label(given)
            key = (_place(name), label.lower())
            if labelling and (key not in roots or roots[key].labelling is labelling):
                roots[key] = Root(name, key[0], labelling, gmail_label=key[1])
            else:
                roots[key] = _self_labelled(name, key[0], is_given_twice=labelling is not None)
    given_as = {root.labelling for root in roots.values()}
    if given_as <= {Labelling.HAM, Labelling.SPAM} and len(given_as) < 1 + needs_both_classes:
        missing = [one for one in (Labelling.HAM, Labelling.SPAM) if one not in given_as]
        flags = " and ".join(f"--{one.name.lower()}" for one in missing)
        raise SpamfilterError(f"both ham and spam are needed: add {flags}")
    return list(roots.values())


def label_in_name(name: str) -> bool | None:
    return {"HAM.": False, "SPAM.": True}.get(name[: name.find(".") + 1].upper())


def _expanded(names: Iterable[str]) -> Iterator[str]:
    """A pattern is expanded here if it was quoted, as one with very many matches must be."""
    for name in names:
        is_pattern = "*" in name and not URL.match(name) and not os.path.exists(name)
        yield from (is_pattern and sorted(glob.glob(name))) or [name]


def _self_labelled(name: str, place: str | Location, is_given_twice: bool) -> Root:
    is_folder = isinstance(place, str) and os.path.isdir(name)
    if is_folder and any(label_in_name(entry) is not None for entry in _listed(name)):
        return Root(name, place, Labelling.BY_FILE_NAME)
    if isinstance(place, str) and _is_takeout(name):
        return Root(name, place, Labelling.BY_FOLDER)
    if is_given_twice:
        raise SpamfilterError(f"{name} is given as both ham and spam")
    if is_folder and (is_maildir(name) or os.path.isdir(os.path.join(name, "mailboxes"))):
        return Root(name, place, Labelling.BY_FOLDER, _owner(name))
    if is_folder and _MAILBOX_FOLDER.fullmatch(os.path.basename(os.path.abspath(name))):
        return Root(name, place, Labelling.BY_FOLDER, _owner(name))  # with no inbox as yet
    raise SpamfilterError(
        f"{name} is not a folder of files named HAM.* and SPAM.*, nor a whole mailbox; "
        "label other mail with --ham and --spam"
    )


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as error:
        raise SpamfilterError(f"{folder}: {error.strerror}") from error


def _owner(mailbox: str) -> str:
    """The login that a path stands for: example.org/ann/Maildir is ann@example.org's."""
    home = os.path.abspath(mailbox)
    if _MAILBOX_FOLDER.fullmatch(os.path.basename(home)):
        home = os.path.dirname(home)
    parent, user = os.path.split(home)
    domain = os.path.basename(parent)
    return (f"{user}@{domain}" if "." in domain[1:] and "@" not in user else user).lower()


def _is_takeout(path: str) -> bool:
    first = None if path == STANDARD_INPUT else next(read_path(path, lambda _: None), None)
    return first is not None and gmail_labels(first.raw) is not None


def _split_gmail_label(name: str) -> tuple[str, str]:
    """`All.mbox/Spam` is the label Spam in the Takeout file All.mbox."""
    if name != STANDARD_INPUT and not URL.match(name) and not os.path.exists(name):
        for slash in re.finditer("/", name):
            file = name[: slash.start()]
            if os.path.isfile(file) and _is_takeout(file):
                return file, name[slash.end() :].strip("/")
    return name, ""


def _place(name: str) -> str | Location:
    if name == STANDARD_INPUT:
        return name
    if URL.match(name):
        return parse_url(name)
    try:
        os.stat(name)
    except OSError as error:
        raise SpamfilterError(f"{name}: {error.strerror}") from error
    return os.path.realpath(name)
