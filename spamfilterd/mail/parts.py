"""One MIME part: a range of the raw message, and what its header says of it. Never raises."""

import re
from dataclasses import dataclass

from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.headers import Buffer, parameters, without_comments
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.transfer import decode_transfer

_MEDIA_TYPE = re.compile(rb"[\s\"]*+([\w.+-]{1,60})\s*/\s*([\w.+-]{1,100})")


@dataclass(slots=True)
class Part:
    raw: Buffer
    start: int
    end: int
    media_type: str = "text/plain"
    charset: str = ""
    encoding: str = ""
    boundary: bytes = b""
    filename: bytes = b""
    type_name: bytes = b""  # the name in Content-Type, which some clients prefer
    is_attachment: bool = False
    breaks_words: bool = False  # format=flowed with delsp=yes: a line may end inside a word
    attached_subject: bytes = b""
    is_doubtful: bool = False  # only some clients show it
    contents: Contents | None = None  # of a file that was opened
    is_read_whole: bool = False  # so the ledger must keep it, although it is an attachment

    def content(self, budget: Budget) -> bytes:
        return decode_transfer(self.raw[self.start : self.end], self.encoding, budget)

    def opening(self, length: int) -> bytes:
        """What the first `length` bytes decode to."""
        budget = Budget()
        budget.repairs = 40
        data = self.raw[self.start : min(self.end, self.start + length)]
        return decode_transfer(data, self.encoding, budget)

    def describe(self, fields: dict[bytes, bytes]) -> None:
        """Fill in what the part's fields say of it."""
        if encoding := fields.get(b"content-transfer-encoding"):
            self.encoding = without_comments(encoding)[:100].decode("latin-1").lower()
        if content_type := fields.get(b"content-type"):
            content_type = without_comments(content_type)
            if named := _MEDIA_TYPE.match(content_type):
                self.media_type = b"/".join(named.groups()).decode().lower()
            if b"=" in content_type:
                found = parameters(content_type)
                self.charset = found.get(b"charset", b"").decode("latin-1").strip("' ").lower()
                self.filename = self.type_name = found.get(b"name", b"")
                self.boundary = found.get(b"boundary", b"").rstrip()
                if found.get(b"delsp", b"").lower() == b"yes":
                    self.breaks_words = found.get(b"format", b"").lower() == b"flowed"
        if disposition := fields.get(b"content-disposition"):
            disposition = without_comments(disposition)
            self.is_attachment = disposition[:10].lower() == b"attachment"
            self.filename = parameters(disposition).get(b"filename", self.filename)
