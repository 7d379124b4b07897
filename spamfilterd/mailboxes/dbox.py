"""Dovecot's sdbox and mdbox: each folder's messages, as they are stored, perhaps compressed.

Raises OSError with the cause. An mdbox's storage is scanned once, for the place of each message,
so memory grows with one user's count of messages and not with their size.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from spamfilterd.mailboxes.mbox import KEPT_BYTES

FOLDER_NAME = "dbox-Mails"
FILE_HEADER = re.compile(rb"2 M([0-9a-f]{1,3}) C[0-9a-f]+.*\n")
_MESSAGE_HEADER = re.compile(rb"\x01\x02N.{10}([0-9A-Fa-f]{16})", re.DOTALL)
_END_OF_MESSAGE = b"\n\x01\x03\n"
_MAX_LINE_BYTES = 1 << 16


class Place(NamedTuple):
    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(min(self.size, KEPT_BYTES))


def is_storage(folder: str) -> bool:
    """Whether a folder is the one where an mdbox keeps the messages of all its folders."""
    parent, name = os.path.split(os.path.abspath(folder))
    return name == "storage" and os.path.isdir(os.path.join(parent, "mailboxes"))


def folder_messages(folder: Path) -> Iterator[tuple[str, Place | OSError]]:
    """For a dbox-Mails folder: each message's source, and its place or what is wrong with it."""
    from spamfilterd.mailboxes.dovecot_index import read_index  # `learn` must start quickly

    index = read_index(folder)
    storage = next(
        (p / "storage" for p in folder.resolve().parents if is_storage(f"{p}/storage")), None
    )
    if storage and storage.is_dir():
        if index is None:
            raise OSError(
                "an mdbox cannot be read without its index files; read it through imaps://"
            )
        places = _storage_places(storage, storage.stat().st_mtime_ns, _stored_bytes(storage))
        for uid, record in sorted(index.items()):
            if not record.is_deleted:
                yield (
                    f"{folder}:{uid}",
                    places.get(record.guid) or OSError(f"it is not in {storage}"),
                )
        return
    for uid in sorted(
        int(path.suffix[1:]) for path in folder.glob("u.*") if path.suffix[1:].isdigit()
    ):
        if not (index and uid in index and index[uid].is_deleted):
            path = folder / f"u.{uid}"
            try:
                yield from ((str(path), place) for _, place in file_messages(path))
            except OSError as error:
                yield str(path), error


def _stored_bytes(storage: Path) -> int:
    return sum(path.stat().st_size for path in storage.glob("m.*"))


@lru_cache(maxsize=1)
def _storage_places(storage: Path, *_version: int) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for path in storage.glob("m.*"):
        # What lies past damage is reported as missing, by the folder that should hold it.
        with suppress(ValueError):
            places.update(_walk(path))
    return places


def file_messages(path: Path) -> list[tuple[str, Place]]:
    """The GUID and the place of each message in one file."""
    try:
        return list(_walk(path))
    except ValueError as error:
        raise OSError(str(error)) from error


def _walk(path: Path) -> Iterator[tuple[str, Place]]:
    with path.open("rb") as file:
        if not (opening := FILE_HEADER.match(file.readline(_MAX_LINE_BYTES))):
            raise ValueError("this is not a dbox file")
        while header := file.read(int(opening[1], 16)):
            size = _MESSAGE_HEADER.match(header)
            place = Place(path, file.tell(), int(size[1], 16) if size else 0)
            file.seek(place.size, os.SEEK_CUR)
            if not size or file.read(len(_END_OF_MESSAGE)) != _END_OF_MESSAGE:
                raise ValueError("this dbox file is damaged")
            yield _guid(file), place


def _guid(file: IO[bytes]) -> str:
    """From the lines that follow a message, up to an empty one."""
    guid = ""
    while line := file.readline(_MAX_LINE_BYTES).rstrip(b"\n"):
        guid = line[1:].decode("latin-1") if line.startswith(b"G") else guid
    return guid
