"""Which attached files are opened, and by which reader. Never raises.

A file is known by its first bytes, since senders give any type and name. Past MAX_FILE_BYTES or
MAX_FILE_STEPS in one message, files give only their own names.
"""

from collections.abc import Callable

from spamfilterd.mail.files.contents import KEPT_MARK, Contents, from_kept
from spamfilterd.mail.files.pdf import read_pdf
from spamfilterd.mail.files.signed import is_signed, read_signed
from spamfilterd.mail.files.tnef import TNEF_SIGNATURE, read_tnef
from spamfilterd.mail.files.zip import read_zip
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.parts import Part

_OPENING_BYTES = 1500  # a PDF may have 1,024 bytes of anything ahead of its signature
# Documents are zip archives too, but the names inside them say nothing.
_DOCUMENT_ENDINGS = tuple(
    b".docx .docm .xlsx .xlsm .pptx .pptm .odt .ods .odp .epub .pages .numbers .key .pkpass".split()
)


def open_file(part: Part, budget: Budget) -> Contents | None:
    opening = part.opening(_OPENING_BYTES)
    if not (read := _reader_for(opening, part)):
        return None
    if not budget.afford_file(part.end - part.start):
        return None
    return read(part.content(budget), budget)


def _reader_for(opening: bytes, part: Part) -> Callable[[bytes, Budget], Contents | None] | None:
    if opening.startswith(b"PK\x03\x04"):
        return None if part.filename.lower().endswith(_DOCUMENT_ENDINGS) else read_zip
    if opening.startswith(TNEF_SIGNATURE):
        return read_tnef
    if b"%PDF-" in opening:
        return read_pdf
    if opening.startswith(KEPT_MARK):
        return from_kept
    return read_signed if is_signed(opening) and "signature" not in part.media_type else None
