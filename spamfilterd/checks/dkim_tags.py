"""The `name=value; ...` lists of DKIM signatures and keys. Linear."""

import re

SIGNATURE_FIELD = b"dkim-signature"
REQUIRED_TAGS = {b"v", b"a", b"b", b"bh", b"d", b"h", b"s"}  # of a signature
_WHITE_SPACE = b" \t\r\n"
_STRICT_LIST = re.compile(rb"(?>[A-Za-z]\w*+[ \t\n]*+=[\t\n -:<-~]*+(?:;[ \t\n]*+|\Z))++")
_TAG = re.compile(rb"([^=;]++)=([^;]*+)")
_NUMBER = re.compile(rb"[0-9]{1,12}")


def parse_tags(text: bytes) -> dict[bytes, bytes]:
    """The tags in their order, without any white space.

    Raises ValueError for a piece that is no tag, and for a tag that is given twice.
    """
    pieces = list(filter(None, text.translate(None, _WHITE_SPACE).split(b";")))
    tags = dict([piece.split(b"=", 1) for piece in pieces])
    if len(tags) < len(pieces):
        raise ValueError("a tag is given twice")
    return tags


def is_well_formed_signature(value: bytes) -> bool:
    """Whether a DKIM-Signature field keeps to the letter of the RFC's syntax."""
    if not _STRICT_LIST.fullmatch(value.lstrip()):
        return False
    pairs = _TAG.findall(value.rstrip())
    tags = {name.strip(): text.strip() for name, text in pairs}
    return (
        len(tags) == len(pairs)
        and tags.keys() >= REQUIRED_TAGS
        and all(_NUMBER.fullmatch(tags[name]) for name in tags.keys() & {b"t", b"x", b"l"})
    )
