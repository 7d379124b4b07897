"""What the ledger keeps of a message."""

from spamfilterd.mail.headers import Buffer
from spamfilterd.mail.mime import MimeTree


def without_attachments(raw: Buffer) -> bytes:
    """The message with each attachment's content cut out. Their names and types stay."""
    tree, kept, position = MimeTree(raw), [], 0
    for part in tree.attachments:
        # An attached message counts as an attachment if it is encoded, but its text is read.
        if part.raw is tree.raw and part.media_type not in ("message/rfc822", "message/global"):
            kept.append(tree.raw[position : part.start])
            position = part.end
    return b"".join([*kept, tree.raw[position:]])
