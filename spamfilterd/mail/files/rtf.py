"""The text and links of the compressed RTF in which Outlook writes a message's body.

Never raises. Both steps run in Python, so only MAX_RTF_BYTES of one message's RTF are unpacked.
"""

import re
import struct
from contextlib import suppress

from spamfilterd.mail.charsets import decode_text
from spamfilterd.mail.limits import Budget

_HEADER = struct.Struct("<II4sI")
_MAX_EXPANSION = 4  # ordinary text shrinks to a third; only padding shrinks more
_TOKEN = re.compile(
    rb"\\([a-z]++)(-?\d{1,9})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]++)", re.S
)
_LINK = re.compile(rb'(?i)(?:HYPERLINK |href=)"([^"]{1,1000})')
_CODE_PAGE = re.compile(rb"\\ansicpg(\d{3,5})")
_NOT_TEXT = frozenset(b"fonttbl colortbl stylesheet info pict object fldinst".split())
_GAPS = frozenset(b"par line tab cell row sect page".split())


def read_compressed_rtf(data: bytes, budget: Budget) -> tuple[str, list[str]]:
    from compressed_rtf import decompress
    from compressed_rtf.crc32 import crc32

    if len(data) < _HEADER.size:
        return "", []
    length, _, method, _ = _HEADER.unpack_from(data)
    packed = data[_HEADER.size : length + 4]
    if len(packed) > budget.rtf_bytes:
        budget.note_passed("files")
        packed = packed[: budget.rtf_bytes]
    budget.rtf_bytes -= len(packed)
    rtf = packed
    if method == b"LZFu":
        # The data may have been cut short, even inside a reference. So it gets a byte to complete
        # one, and a header whose length and checksum fit.
        for ending in (b"", b"\0"):
            header = _HEADER.pack(len(packed + ending) + 12, 0, method, crc32(packed + ending))
            with suppress(struct.error):
                rtf = decompress(header + packed + ending)[: _MAX_EXPANSION * len(packed) + 1000]
                break
    return _text(rtf), [url.decode("latin-1") for url in _LINK.findall(rtf)]


def _text(rtf: bytes) -> str:
    page = _CODE_PAGE.search(rtf, 0, 200)
    label = "cp" + (page[1].decode() if page else "1252")
    text: list[str] = []
    pending = bytearray()  # in the code page, where a character may take several bytes
    skipping = [False]  # for each open group
    follows_unicode = False  # then comes a stand-in for readers that lack Unicode
    for word, number, code, symbol, brace, plain in _TOKEN.findall(rtf):
        if brace == b"{":
            skipping.append(skipping[-1])
        elif brace:
            del skipping[max(1, len(skipping) - 1) :]
        elif symbol == b"*" or word in _NOT_TEXT:
            skipping[-1] = True
        elif skipping[-1]:
            continue
        elif word == b"u" and number:
            text += (decode_text(bytes(pending), label), chr(int(number) % 0x10000))
            pending.clear()
        elif word in _GAPS or symbol in (b"~", b"\n"):
            pending += b" "
        elif not word:
            pending += (bytes.fromhex(code.decode()) or symbol or plain)[follows_unicode:]
        follows_unicode = word == b"u"
    whole = "".join([*text, decode_text(bytes(pending), label)])
    return whole.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")
