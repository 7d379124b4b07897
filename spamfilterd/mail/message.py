"""A message as its recipient sees it.

`read_message` takes any bytes and raises nothing. Its work is bounded by `mail.limits`.
"""

import re
from dataclasses import dataclass, field

from spamfilterd.mail.addresses import Mailbox, first_mailbox
from spamfilterd.mail.body import Body
from spamfilterd.mail.headers import Buffer, Headers, decode_header
from spamfilterd.mail.mime import MimeTree
from spamfilterd.mail.sampling import UNBROKEN_CHARS, sample, tidied, whole
from spamfilterd.mail.subject_tags import SUBJECT_TAG
from spamfilterd.mail.unicode import normalise

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_MBOX_QUOTE = re.compile(r">>{0,8}From ")  # a mailbox may have added one that cannot be told apart
_MUCH_HIDDEN_CHARS = 400
_MAX_TEXT_CHARS = 2 * UNBROKEN_CHARS


@dataclass(slots=True)
class Message:
    raw: Buffer
    headers: Headers
    fields: dict[bytes, bytes]  # the first of each name
    limits: list[str]  # those that it went past
    charset: str = ""
    author: Mailbox = Mailbox()  # noqa: RUF009 (a tuple)
    written_subject: str = ""  # decoded, and no more
    subject: str = ""  # normalised, and without a spam filter's tag
    text: str = ""  # normalised, and sampled if long
    # What only some readers see, or we are unsure of: it may count against a message, never for it.
    doubtful_text: str = ""  # normalised, and with no gaps, like `whole_text`
    gtube: bool = False
    link_hosts: list[str] = field(default_factory=list)
    # Those of the link hosts that only a redirector's address names: anyone can write them there.
    carried_hosts: list[str] = field(default_factory=list)
    link_urls: dict[str, str] = field(default_factory=dict)  # as written, each with its host
    image_hosts: list[str] = field(default_factory=list)
    attachments: list[tuple[str, str]] = field(default_factory=list)  # media type, file name
    # Undecoded: each name that any part has, even one that we read as text or know by another.
    part_names: list[bytes] = field(default_factory=list)
    media_types: set[str] = field(default_factory=set)
    tricks: list[str] = field(default_factory=list)
    unsampled: str = ""  # a long text before it was sampled and normalised

    @property
    def is_sampled(self) -> bool:
        return bool(self.unsampled)

    @property
    def whole_text(self) -> str:
        """The text without the sample's gaps, up to `sampling.UNBROKEN_CHARS`. Made on each use."""
        return _as_read(self.unsampled)[0] if self.unsampled else self.text

    @property
    def other_subject(self) -> str:
        """Of several Subject fields, most clients show the first, but some show the last."""
        last = dict(self.headers).get(b"subject", b"")
        is_other = last != self.header(b"subject")
        return normalise(decode_header(last, self.charset))[0] if is_other else ""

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
    message = Message(raw, tree.headers, tree.fields, tree.budget.passed)
    message.media_types, message.part_names = tree.media_types, tree.file_names
    message.charset = next(
        (part.charset for part in tree.texts if part.charset and not part.is_doubtful), ""
    )
    message.author = first_mailbox(message.header(b"from"))
    body = Body(tree)
    message.written_subject = message.header_text(b"subject")
    subject, subject_disguised = normalise(message.written_subject)
    message.subject = SUBJECT_TAG.sub("", subject)
    text = tidied(body.text)
    sampled = sample(text)
    message.text, text_disguised = _as_read(sampled)
    message.gtube = GTUBE in text or GTUBE in subject
    body.links.add_written(message.text)
    if len(sampled) < len(text):
        message.unsampled = whole(text)
        body.links.add_written(message.unsampled)
    if other_subject := message.other_subject:
        body.doubtful.insert(0, other_subject)
    if body.doubtful:
        message.doubtful_text = _as_read(whole(tidied("\n".join(body.doubtful))))[0]
        body.links.add_written(message.doubtful_text)
    message.link_hosts = list(body.links.hosts)
    message.carried_hosts = [host for host, is_sure in body.links.hosts.items() if not is_sure]
    message.link_urls = body.links.urls
    message.image_hosts = list(body.links.image_hosts)
    message.attachments = body.attachments(message.charset)
    tricks = {
        "disguised-letters": subject_disguised or text_disguised,
        "misleading-link": body.links.pretended_hosts,
        "hidden-text": body.hidden_chars,
        "much-hidden-text": body.hidden_chars > _MUCH_HIDDEN_CHARS,
    }
    message.tricks = [name for name, is_used in tricks.items() if is_used]
    return message


def shown_name(author: Mailbox, fields: dict[bytes, bytes], charset: str) -> str:
    """The name in From, decoded."""
    if "\ufffd" in author.name:  # the field is in some other 8-bit charset than UTF-8
        return first_mailbox(decode_header(fields[b"from"], charset).encode(errors="replace")).name
    return decode_header(author.name.encode(), charset) if "=?" in author.name else author.name


def _as_read(text: str) -> tuple[str, bool]:
    text, is_disguised = normalise(_MBOX_QUOTE.sub("From ", text) if ">From " in text else text)
    # One character may stand for a whole phrase, so normalising can make a text far longer.
    return text if len(text) <= _MAX_TEXT_CHARS else text[:_MAX_TEXT_CHARS].rstrip(), is_disguised
