"""The MIME entity inside opaque-signed S/MIME (CMS SignedData, RFC 5652). No signature is checked.

Only the few BER headers on the way to the content are read, which bounds the work where a general
ASN.1 library would not. Never raises.
"""

from itertools import count

from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.limits import Budget

_SIGNED_DATA = bytes.fromhex("06092a864886f70d010702")
_DATA = bytes.fromhex("06092a864886f70d010701")
_OCTETS, _OCTETS_IN_PIECES, _EXPLICIT_0 = 0x04, 0x24, 0xA0
_PIECES_IN_A_STEP = 4


def is_signed(opening: bytes) -> bool:
    return opening.startswith(b"\x30") and _SIGNED_DATA in opening[:20]


def read_signed(data: bytes, budget: Budget) -> Contents | None:
    # Only a version and the names of digests come ahead of the content's type.
    position = data.find(_DATA, 0, 1000)
    tag, position, _ = _header(data, position + len(_DATA)) if position > 0 else (0, 0, 0)
    if tag != _EXPLICIT_0:
        return None
    pieces = []
    for _ in budget.each_step(count()):
        for _ in range(_PIECES_IN_A_STEP):
            tag, position, length = _header(data, position)
            if tag == _OCTETS:
                pieces.append(data[position : position + length])
                position += length
            elif tag != _OCTETS_IN_PIECES:
                return Contents(message=b"".join(pieces))
    return Contents(message=b"".join(pieces))


def _header(data: bytes, position: int) -> tuple[int, int, int]:
    """A value's tag, where its content starts, and its length, which is 0 if it is left open."""
    if position + 2 > len(data):
        return 0, position, 0
    tag, length, position = data[position], data[position + 1], position + 2
    if length < 0x80:
        return tag, position, length
    end = position + length - 0x80
    return tag, end, int.from_bytes(data[position:end])
