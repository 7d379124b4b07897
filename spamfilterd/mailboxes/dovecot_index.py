"""Which messages a folder holds, by Dovecot's index files (format 7, and log format 1).

Only the index says which of an mdbox's messages are in which folder, and which are deleted. The
main file is a snapshot, and the logs hold the changes. Replaying a change that the snapshot has
already does no harm, so the logs are replayed whole. Raises OSError. Time is linear in the files.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_DELETED = 0x04
_GUID_BYTES = 16
_TYPE_MASK = 0x0FFFFFFF
_PROTECTED = 0xCD90  # is added to an expunge's type, so that damage is unlikely to spell one
_EXPUNGE, _EXPUNGE_GUID = 0x1 | _PROTECTED, 0x2000 | _PROTECTED
_APPEND, _FLAG_UPDATE, _EXTENSION_INTRO, _EXTENSION_UPDATE = 0x2, 0x4, 0x40, 0x200
_EXTENSION = struct.Struct("<IIHHHH")


@dataclass(slots=True)
class Record:
    flags: int
    guid: str = ""

    @property
    def is_deleted(self) -> bool:
        return bool(self.flags & _DELETED)


def read_index(folder: Path) -> dict[int, Record] | None:
    """The records by UID, or None if the folder has no index."""
    main, *logs = (folder / f"dovecot.index{ending}" for ending in ("", ".log.2", ".log"))
    if not main.exists() and not logs[-1].exists():
        return None
    try:
        records = _snapshot(main.read_bytes()) if main.exists() else {}
        for log in filter(Path.exists, logs):
            _replay(log.read_bytes(), records)
    except (struct.error, ValueError) as error:
        raise OSError(f"Dovecot's index is damaged, or of an unknown format ({error})") from error
    return records


def _snapshot(data: bytes) -> dict[int, Record]:
    version, position, header_size, record_size, count = struct.unpack_from("<BxHII20xI", data)
    if version != 7 or record_size < 8:
        raise ValueError(f"version {version}")
    guid_at = 0
    while (position := _aligned(position)) < header_size:
        size, _, offset, _, _, name_size = _EXTENSION.unpack_from(data, position)
        position += _EXTENSION.size
        if data[position : position + name_size] == b"guid":
            guid_at = offset
        position = _aligned(position + name_size) + size
    records = {}
    for start in range(header_size, header_size + count * record_size, record_size):
        uid, flags = struct.unpack_from("<IB", data, start)
        guid = data[start + guid_at : start + guid_at + _GUID_BYTES] if guid_at else b""
        records[uid] = Record(flags, guid.hex())
    return records


def _aligned(position: int) -> int:
    return position + -position % 8


def _replay(data: bytes, records: dict[int, Record]) -> None:
    is_about_guids = False
    for kind, body in _changes(data):
        if kind == _APPEND:
            for uid, flags in struct.iter_unpack("<IB3x", body):
                records.setdefault(uid, Record(flags))
        elif kind == _EXTENSION_INTRO:  # no other extension's records have this size
            is_about_guids = struct.unpack_from("<12xH", body)[0] == _GUID_BYTES
        elif kind == _EXTENSION_UPDATE and is_about_guids:
            for uid, guid in struct.iter_unpack("<I16s", body):
                records.get(uid, Record(0)).guid = guid.hex()
        elif kind == _FLAG_UPDATE:
            for first, last, added, removed in struct.iter_unpack("<IIBB2x", body):
                for uid in _among(records, first, last):
                    records[uid].flags = records[uid].flags & ~removed | added
        elif kind == _EXPUNGE:
            for first, last in struct.iter_unpack("<II", body):
                for uid in _among(records, first, last):
                    del records[uid]
        elif kind == _EXPUNGE_GUID:
            for (uid,) in struct.iter_unpack("<I16x", body):
                records.pop(uid, None)


def _changes(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each change's type and content. One that is still being written ends them."""
    version, position = struct.unpack_from("<BxH", data)
    if version != 1:
        raise ValueError(f"log version {version}")
    while position + 8 <= len(data):
        *digits, kind = struct.unpack_from("<4BI", data, position)
        size = sum((digit & 0x7F) << 7 * place + 2 for place, digit in enumerate(digits[::-1]))
        if min(digits) < 0x80 or size < 8 or position + size > len(data):
            return
        yield kind & _TYPE_MASK, data[position + 8 : position + size]
        position += size


def _among(records: dict[int, Record], first: int, last: int) -> list[int]:
    uids = range(first, last + 1)
    return [
        uid
        for uid in (uids if len(uids) < len(records) else records)
        if uid in records and uid in uids
    ]
