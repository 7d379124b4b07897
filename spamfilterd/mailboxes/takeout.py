"""Google Takeout's labels. It writes all mail to one mbox, and names the folders in a field."""

import csv
import re

from spamfilterd.mail.headers import decode_header

# Google puts these two first, so a sender cannot supply them.
_LABELS = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:From [^\r\n]*+\s++)?(?:X-GM-THRID:[^\r\n]*+\s++)?"
    rb"X-Gmail-Labels:([^\r\n]*+(?>[\r\n]++[ \t][^\r\n]*+)*+)",
    re.IGNORECASE,
)


def gmail_labels(raw: bytes) -> list[str] | None:
    """None for a message that is not from Takeout."""
    if not (field := _LABELS.match(raw)):
        return None
    text = " ".join(decode_header(field[1]).replace("\0", "").split())
    return [label.strip() for label in next(csv.reader([text], skipinitialspace=True), [])]
