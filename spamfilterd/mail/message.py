"""A message as its recipient sees it.

`read_message` takes any bytes and raises nothing. Its work is bounded by `mail.limits`.
"""

import re
from dataclasses import dataclass, field
from itertools import islice

from spamfilterd.mail.addresses import Mailbox, first_mailbox
from spamfilterd.mail.charsets import decode_text
from spamfilterd.mail.headers import Buffer, Headers, decode_header
from spamfilterd.mail.html.reader import HtmlReader
from spamfilterd.mail.limits import MAX_FIELD_BYTES, MAX_LINKS
from spamfilterd.mail.links import written_hosts
from spamfilterd.mail.mime import MimeTree, Part
from spamfilterd.mail.salad import split_salad
from spamfilterd.mail.sampling import sample
from spamfilterd.mail.subject_tags import SUBJECT_TAG
from spamfilterd.mail.unicode import normalise

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_META_CHARSET = re.compile(rb"(?i)<meta[^>]{0,200}?charset\s*=\s*[\"']?([\w-]+)")
_MBOX_QUOTE = re.compile(r">>{0,8}From ")  # a mailbox may have added one that cannot be told apart
_MUCH_HIDDEN_CHARS = 400


@dataclass(slots=True)
class Message:
    raw: Buffer
    headers: Headers
    fields: dict[bytes, bytes]  # the first of each name
    limits: list[str]  # those that it went past
    charset: str = ""
    author: Mailbox = Mailbox()  # noqa: RUF009 (a tuple)
    subject: str = ""
    text: str = ""  # normalised, and sampled if long
    # What only some readers see, or we are unsure of: it may count against a message, never for it.
    doubtful_text: str = ""  # normalised and sampled, like the text
    prose: str = ""  # the text without its word salad
    salad: str = ""
    gtube: bool = False
    link_hosts: list[str] = field(default_factory=list)
    image_hosts: list[str] = field(default_factory=list)
    attachments: list[tuple[str, str]] = field(default_factory=list)  # media type, file name
    media_types: set[str] = field(default_factory=set)
    tricks: list[str] = field(default_factory=list)

    def header(self, name: bytes) -> bytes:
        return self.fields.get(name, b"")

    def header_text(self, name: bytes) -> str:
        return decode_header(self.fields.get(name, b""), self.charset)

    @property
    def date(self) -> float | None:
        """When it arrived, by the latest Received field; or else when it says it was sent."""
        from email.utils import mktime_tz, parsedate_tz  # slow to import; scoring needs no date

        for value in (self.header(b"received").rpartition(b";")[2], self.header(b"date")):
            try:
                if parsed := parsedate_tz(value[:200].decode("latin-1")):
                    return float(mktime_tz(parsed))
            except (ValueError, OverflowError, IndexError):
                continue
        return None


def read_message(raw: Buffer) -> Message:
    tree = MimeTree(raw)
    message = Message(raw, tree.headers, tree.fields, tree.limits, media_types=tree.media_types)
    message.charset = next((part.charset for part in tree.shown if part.charset), "")
    message.author = first_mailbox(message.header(b"from"))
    html = HtmlReader()
    text = "\n".join([_part_text(part, html).strip() for part in tree.shown])
    subject, subject_disguised = normalise(message.header_text(b"subject"))
    message.subject = SUBJECT_TAG.sub("", subject)
    message.text, text_disguised = normalise(_MBOX_QUOTE.sub("From ", sample(text)))
    message.prose, message.salad = split_salad(message.text)
    message.gtube = GTUBE in text or GTUBE in subject
    message.link_hosts = _distinct(html.hosts + written_hosts(message.text))
    message.attachments = [
        (part.media_type, normalise(decode_header(part.filename[:400], message.charset))[0])
        for part in tree.attachments
    ]
    if subject_disguised or text_disguised:
        message.tricks.append("disguised-letters")
    if message.salad:
        message.tricks.append("word-salad")
    if "text/html" in tree.media_types:
        _add_html_findings(message, html)
        for limit in sorted(html.limits):
            tree.passed(limit)
    return message


def _part_text(part: Part, html: HtmlReader) -> str:
    content, is_html = part.content(), part.media_type == "text/html"
    meta = is_html and not part.charset and _META_CHARSET.search(content, 0, MAX_FIELD_BYTES)
    text = decode_text(
        content, "" if meta else part.charset, meta[1].decode().lower() if meta else ""
    )
    del content
    if is_html:
        text = html.read(text)
    if part.attached_subject:
        text = f"{decode_header(part.attached_subject, part.charset)}\n{text}"
    return text


def _add_html_findings(message: Message, html: HtmlReader) -> None:
    message.image_hosts = _distinct(html.image_hosts)
    if html.has_misleading_link:
        message.tricks.append("misleading-link")
    if html.hidden_chars:
        message.tricks.append("hidden-text")
    if html.hidden_chars > _MUCH_HIDDEN_CHARS:
        message.tricks.append("much-hidden-text")


def _distinct(hosts: list[str]) -> list[str]:
    return list(islice(filter(None, dict.fromkeys(hosts)), MAX_LINKS))
