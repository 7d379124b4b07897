"""What the parts of a message hold, taken together: text, doubtful text, links and file names.

Never raises. The parts share one Budget.
"""

import re

from spamfilterd.mail.charsets import decode_text, is_slow
from spamfilterd.mail.headers import decode_header
from spamfilterd.mail.html.reader import read_html
from spamfilterd.mail.limits import MAX_FIELD_BYTES
from spamfilterd.mail.links import Links
from spamfilterd.mail.mime import MimeTree, Part
from spamfilterd.mail.unicode import normalise

_META_CHARSET = re.compile(rb"(?i)<meta[^>]{0,200}?charset\s*=\s*[\"']?([\w-]+)")
_MAX_NAME_BYTES = 400


class Body:
    def __init__(self, tree: MimeTree) -> None:
        self._tree, self._budget = tree, tree.budget
        self.links = Links()
        self.hidden_chars = 0
        self._doubtful: list[str] = []
        self.text = "\n".join([self._read(part).strip() for part in tree.shown])
        self.doubtful_text = "\n".join(self._doubtful)

    def attachments(self, charset: str) -> list[tuple[str, str]]:
        return [
            (part.media_type, normalise(decode_header(part.filename[:_MAX_NAME_BYTES], charset))[0])
            for part in self._tree.attachments
        ]

    def _read(self, part: Part) -> str:
        is_html = part.media_type == "text/html"
        text = self._decode(part.content(self._budget), part.charset, is_html)
        if is_html:
            page = read_html(text, self.links, self._budget)
            text = page.shown
            self._doubtful += page.doubtful
            self.hidden_chars += page.hidden_chars
        if part.attached_subject:
            text = f"{decode_header(part.attached_subject[:_MAX_NAME_BYTES], part.charset)}\n{text}"
        return text

    def _decode(self, content: bytes, label: str, is_html: bool) -> str:
        meta = is_html and not label and _META_CHARSET.search(content, 0, MAX_FIELD_BYTES)
        own_label = meta[1].decode().lower() if meta else ""
        if is_slow(content, label or own_label):
            room = max(0, self._budget.slow_charset_bytes)
            self._budget.slow_charset_bytes -= len(content)
            if len(content) > room:
                self._budget.note_passed("encoding")
                content = content[:room]
        return decode_text(content, label, own_label)
