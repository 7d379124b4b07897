"""The body and the file names in Outlook's winmail.dat (TNEF, as [MS-OXTNEF] describes it).

Damage ends the reading, and what came before it is kept. Never raises. Each attribute and each
value costs one of MAX_FILE_STEPS.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

from spamfilterd.mail.charsets import decode_text
from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.files.rtf import read_compressed_rtf
from spamfilterd.mail.limits import MAX_NAME_BYTES, Budget

TNEF_SIGNATURE = b"\x78\x9f\x3e\x22"

_ATTRIBUTE = struct.Struct("<xHxxI")
_CODE_PAGE, _BODY, _NEXT_FILE, _SHORT_NAME = 0x9007, 0x800C, 0x9002, 0x8010
_MESSAGE_PROPERTIES, _FILE_PROPERTIES = 0x9003, 0x9005
_PLAIN_BODY, _RTF_BODY, _HTML_BODY, _LONG_NAME = 0x1000, 0x1009, 0x1013, 0x3707

_WIDE_TEXT, _IS_LIST, _FIRST_NAMED = 0x1F, 0x1000, 0x8000
_HAS_LENGTH = (0x0D, 0x1E, _WIDE_TEXT, 0x102)
_WIDER_THAN_4 = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}
_MAX_BODY_BYTES = 1 << 20


def read_tnef(data: bytes, budget: Budget) -> Contents:
    found, label = Contents(), ""
    bodies: dict[int, bytes] = {}
    with suppress(struct.error):
        for name, value in _attributes(memoryview(data), budget):
            if name == _CODE_PAGE:
                label = f"cp{int.from_bytes(value[:4], 'little')}"
            elif name == _BODY:
                bodies[_PLAIN_BODY] = bytes(value[:_MAX_BODY_BYTES])
            elif name == _NEXT_FILE:
                found.names.append(b"")
            elif name == _SHORT_NAME:
                found.names[-1:] = [_file_name(bytes(value[: 2 * MAX_NAME_BYTES]), label)]
            elif name == _MESSAGE_PROPERTIES:
                bodies.update(_properties(value, (_PLAIN_BODY, _RTF_BODY, _HTML_BODY), budget))
            elif name == _FILE_PROPERTIES:
                for _, long_name in _properties(value, (_LONG_NAME,), budget):
                    found.names[-1:] = [_file_name(long_name, label)]
    found.names = list(filter(None, found.names))
    if _HTML_BODY in bodies:
        found.html = _text(bodies[_HTML_BODY], label)
    elif _RTF_BODY in bodies:
        found.text, found.urls = read_compressed_rtf(bodies[_RTF_BODY], budget)
    if not found.html and not found.text:
        found.text = _text(bodies.get(_PLAIN_BODY, b""), label)
    return found


def _text(value: bytes, label: str) -> str:
    # A byte-order mark would choose a decoder that is slow on damage.
    return decode_text(value.lstrip(b"\xfe\xff").rstrip(b"\0"), "", label)


def _file_name(value: bytes, label: str) -> bytes:
    return _text(value[-2 * MAX_NAME_BYTES :], label).encode()[-MAX_NAME_BYTES:]


def _attributes(data: memoryview, budget: Budget) -> Iterator[tuple[int, memoryview]]:
    position = len(TNEF_SIGNATURE) + 2
    for _ in budget.each_step(count()):
        name, length = _ATTRIBUTE.unpack_from(data, position)
        position += _ATTRIBUTE.size
        yield name, data[position : position + length]
        position += length + 2  # and a checksum


def _properties(
    data: memoryview, wanted: tuple[int, ...], budget: Budget
) -> Iterator[tuple[int, bytes]]:
    """The wanted ones in a list of MAPI properties. Wide text comes as UTF-8."""
    position = 0

    def number() -> int:
        nonlocal position
        position += 4
        return int(struct.unpack_from("<I", data, position - 4)[0])

    def take(length: int) -> memoryview:
        nonlocal position
        start, position = position, position + length + -length % 4
        return data[start : start + length]

    for _ in budget.each_step(range(number())):
        name, kind = divmod(number(), 1 << 16)
        if name >= _FIRST_NAMED:  # a GUID, and then a number or a text
            take(16)
            take(number() if number() else 4)
        is_list, kind = kind & _IS_LIST, kind & ~_IS_LIST
        for _ in budget.each_step(range(number() if is_list or kind in _HAS_LENGTH else 1)):
            value = take(number() if kind in _HAS_LENGTH else _WIDER_THAN_4.get(kind, 4))
            if name in wanted:
                text = bytes(value[:_MAX_BODY_BYTES])
                if kind == _WIDE_TEXT:
                    text = budget.clip_slow_text(text).decode("utf-16-le", "replace").encode()
                yield name, text
