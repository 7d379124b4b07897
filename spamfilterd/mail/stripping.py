"""What the ledger keeps of a message: all that is read of it, and no more of its files.

Never raises. The work is that of walking the message's parts once.
"""

from base64 import encodebytes
from binascii import b2a_qp

from msgspec.structs import replace

from spamfilterd.mail.files.contents import Contents, as_kept
from spamfilterd.mail.headers import Buffer
from spamfilterd.mail.mime import MESSAGE_TYPES, MimeTree
from spamfilterd.mail.parts import Part


def without_attachments(raw: Buffer) -> bytes:
    """The message, with each attachment's content replaced by what was read of it, if anything."""
    tree = MimeTree(raw)
    by_buffer: dict[int, list[Part]] = {}
    for part in tree.attachments:
        if not part.is_read_whole:
            by_buffer.setdefault(id(part.raw), []).append(part)
    return _stripped(tree.raw, by_buffer)


def _stripped(raw: Buffer, by_buffer: dict[int, list[Part]]) -> bytes:
    """`raw` is the whole message, or one that was decoded from a part of it."""
    kept: list[bytes] = []
    position = 0
    for part in by_buffer.pop(id(raw), []):
        kept += (raw[position : part.start], _in_place_of(part, by_buffer))
        position = part.end
    return b"".join([*kept, raw[position:]])


def _in_place_of(part: Part, by_buffer: dict[int, list[Part]]) -> bytes:
    if part.contents is None or part.contents == Contents():
        return b""
    message = _stripped(part.contents.message, by_buffer)
    is_message = part.media_type in MESSAGE_TYPES
    content = message if is_message else as_kept(replace(part.contents, message=message))
    if "base64" in part.encoding:
        return encodebytes(content)
    return b2a_qp(content, istext=False) if "quoted" in part.encoding else content
