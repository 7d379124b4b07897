"""What the parts of a message hold, taken together: text, doubtful text, links and file names.

Never raises. The parts share one Budget, and those that every reader sees spend it first.
"""

import re

from spamfilterd.mail.charsets import decode_text, is_slow
from spamfilterd.mail.files.calendar import read_calendar
from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.headers import decode_header
from spamfilterd.mail.html.reader import read_html
from spamfilterd.mail.limits import MAX_FIELD_BYTES, MAX_FILE_NAMES, MAX_NAME_BYTES
from spamfilterd.mail.links import Links
from spamfilterd.mail.mime import CALENDAR_TYPES, PAGE_TYPES, MimeTree
from spamfilterd.mail.parts import Part
from spamfilterd.mail.transfer import join_flowed, split_uuencoded
from spamfilterd.mail.unicode import normalise

_META_CHARSET = re.compile(rb"(?i)<meta[^>]{0,200}?charset\s*=\s*[\"']?([\w-]+)")
# Mail clients run no scripts, but the browser that opens an attached page does.
_SCRIPTED_LINK = re.compile(
    r"""location(?:\.\w{1,7})?\s{0,9}[=(]\s{0,9}["'`](http[^"'`]{1,1000})"""
)


class Body:
    def __init__(self, tree: MimeTree) -> None:
        self._tree, self._budget = tree, tree.budget
        self.links = Links()
        self.hidden_chars = 0
        self.doubtful: list[str] = []  # what more readers see comes first
        self._labels: list[str] = []
        self._inner_files: list[tuple[str, bytes]] = []
        shown = [self._read(part).strip() for part in tree.texts if not part.is_doubtful]
        self.text = "\n".join(shown)
        for part in tree.texts:
            if part.is_doubtful:
                self.doubtful.append(self._read(part))
        for part in tree.attachments:
            if part.contents:
                self.doubtful.append(self._read_contents(part.contents, part.media_type))
        self.doubtful += self._labels

    def attachments(self, charset: str) -> list[tuple[str, str]]:
        """The type and name of each attachment, and then of the files inside them."""
        files = [(part.media_type, part.filename) for part in self._tree.attachments]
        return [
            (media_type, file_name(name, charset))
            for media_type, name in (files + self._inner_files)[:MAX_FILE_NAMES]
        ]

    def _read(self, part: Part) -> str:
        content = part.content(self._budget)
        if part.media_type in PAGE_TYPES:
            text = self._read_page(self._decode(content, part.charset, True), part.is_doubtful)
        elif part.media_type in CALENDAR_TYPES:
            invitation = read_calendar(self._decode(content, part.charset), self._budget)
            text = self._read_contents(invitation, part.media_type)
        else:
            text = self._read_plain(content, part)
        if part.attached_subject:
            subject = decode_header(part.attached_subject[:MAX_NAME_BYTES], part.charset)
            text = f"{subject}\n{text}"
        return text

    def _read_plain(self, content: bytes, part: Part) -> str:
        if b"begin " in content:
            content, files = split_uuencoded(content, self._budget)
            for name, data in files:
                self._inner_files.append(("inside text/plain", name))
                if name.lower().endswith((b".htm", b".html")):
                    self.doubtful.append(self._read_page(self._decode(data, "", True), True))
                elif name.lower().endswith(b".txt"):
                    self.doubtful.append(self._decode(data, part.charset))
        text = self._decode(content, part.charset)
        return join_flowed(text, self._budget) if part.breaks_words else text

    def _read_page(self, html: str, is_doubtful: bool) -> str:
        page = read_html(html, self.links, self._budget)
        self.doubtful += page.doubtful
        self._labels += page.labels
        if is_doubtful:
            for found in self._budget.each_step(_SCRIPTED_LINK.finditer(html)):
                self.links.add(self.links.destinations(found[1]))
        else:
            self.hidden_chars += page.hidden_chars
        return page.shown

    def _read_contents(self, contents: Contents, media_type: str) -> str:
        self._inner_files += [(f"inside {media_type}", name) for name in contents.names]
        for url in contents.urls:
            self.links.add(self.links.destinations(url))
        return f"{contents.text}\n{contents.html and self._read_page(contents.html, True)}"

    def _decode(self, content: bytes, label: str, is_page: bool = False) -> str:
        meta = is_page and not label and _META_CHARSET.search(content, 0, MAX_FIELD_BYTES)
        own_label = meta[1].decode().lower() if meta else ""
        if is_slow(content, label or own_label):
            content = self._budget.clip_slow_text(content)
        return decode_text(content, label, own_label)


def file_name(name: bytes, charset: str) -> str:
    """As it is stored, even if an override shows it backwards: its true ending is what matters."""
    text = decode_header(name[:MAX_FIELD_BYTES], charset)
    if len(text) > MAX_NAME_BYTES:
        text = text[: MAX_NAME_BYTES // 2] + text[-MAX_NAME_BYTES // 2 :]
    return normalise(text.replace("\u202e", ""))[0]
