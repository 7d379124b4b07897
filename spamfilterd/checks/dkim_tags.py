"""The `name=value; ...` lists of DKIM signatures and keys. Linear."""

_WHITE_SPACE = b" \t\r\n"


def parse_tags(text: bytes) -> dict[bytes, bytes]:
    """The tags in their order, without any white space.

    Raises ValueError for a piece that is no tag, and for a tag that is given twice.
    """
    pieces = list(filter(None, text.translate(None, _WHITE_SPACE).split(b";")))
    tags = dict([piece.split(b"=", 1) for piece in pieces])
    if len(tags) < len(pieces):
        raise ValueError("a tag is given twice")
    return tags
