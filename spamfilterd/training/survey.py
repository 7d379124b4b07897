"""Counts and dates of labelled mail by folder, for `train --dry-run`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from math import inf

from spamfilterd.base.parallel import ordered_map
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled, folder_of


def _size(item: Labelled) -> int:
    return len(item.raw)


@dataclass
class FolderSurvey:
    messages: int = 0
    undated: int = 0
    earliest: float = inf
    latest: float = -inf

    def dates(self) -> str:
        if self.undated == self.messages:
            return "no dates"
        days = (time.strftime("%Y-%m-%d", time.gmtime(at)) for at in (self.earliest, self.latest))
        return " to ".join(days) + (f", {self.undated:,} undated" if self.undated else "")


def survey(mail: Iterable[Labelled]) -> dict[tuple[bool, str], FolderSurvey]:
    """Counts and dates by (spam, folder), in the order met."""
    folders: dict[tuple[bool, str], FolderSurvey] = {}
    for key, date in ordered_map(
        lambda item: ((item.spam, folder_of(item.source)), read_message(item.raw).date), mail, _size
    ):
        folder = folders.setdefault(key, FolderSurvey())
        folder.messages += 1
        if date is None:
            folder.undated += 1
        else:
            folder.earliest, folder.latest = min(folder.earliest, date), max(folder.latest, date)
    return folders
