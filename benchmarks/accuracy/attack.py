"""The good-word attack: pad spam with words that are common in ham, or with real ham's prose."""

import email
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from email.message import Message
from email.policy import compat32

from spamfilterd.base.parallel import ordered_map
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled

WORDS = 150
TELLING_RATIO = 3
PROSE_CHARS = 3000
_UNCHANGED_HEADERS = compat32.clone(max_line_length=None, mangle_from_=False)


def ham_words(training: Iterable[Labelled]) -> dict[str, list[str]]:
    """The words in the most ham; and the same among words TELLING_RATIO times rarer in spam."""
    counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    totals = [0, 0]
    for spam, words in ordered_map(_words, training, lambda item: len(item.raw)):
        counts[spam].update(words)
        totals[spam] += 1
    ranked = [word for word, _ in counts[False].most_common()]
    telling = [
        word
        for word in ranked
        if counts[False][word] / totals[False] >= TELLING_RATIO * counts[True][word] / totals[True]
    ]
    return {"commonest": ranked[:WORDS], "telling": telling[:WORDS]}


def ham_prose(mail: Iterable[Labelled]) -> list[list[str]]:
    """The words of the opening of each ham that is long enough."""
    texts = (read_message(item.raw).text for item in mail if not item.spam)
    openings = (text[:PROSE_CHARS] for text in texts if len(text) >= PROSE_CHARS)
    return [text.replace("<", "").encode("ascii", "ignore").decode().split() for text in openings]


def _words(item: Labelled) -> tuple[bool, list[str]]:
    text = read_message(item.raw).text.lower()
    return item.spam, sorted(set(re.findall(r"\b[a-z]{2,20}\b", text)))


def padded(raw: bytes, words: Sequence[str], hidden: bool, before: bool) -> bytes:
    """The words join every text part. To hide them, a plain part becomes HTML."""
    message = email.message_from_bytes(raw, policy=_UNCHANGED_HEADERS)
    parts = [
        part for part in message.walk() if part.get_content_type() in ("text/plain", "text/html")
    ]
    if not parts:  # broken MIME, which clients show as plain text; or attachments alone
        message = email.message_from_bytes(
            re.sub(rb"(?im)^content-type:", b"X-Type:", raw, count=1), policy=_UNCHANGED_HEADERS
        )
        parts = [message]
    for part in parts:
        _pad_part(part, " ".join(words).encode(), hidden, before)
    return message.as_bytes()


def _pad_part(part: Message, padding: bytes, hidden: bool, before: bool) -> None:
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    is_html = part.get_content_subtype() == "html"
    if hidden and not is_html:
        content = b"<pre>" + content.replace(b"&", b"&amp;").replace(b"<", b"&lt;") + b"</pre>"
        charset = part.get_content_charset()
        del part["Content-Type"]
        part["Content-Type"] = f'text/html; charset="{charset}"' if charset else "text/html"
    at = 0 if before else len(content)
    if hidden or is_html:
        padding = (b'<div style="display:none">' if hidden else b"<div>") + padding + b"</div>"
        if body := re.search(rb"(?i)<body[^>]*>" if before else rb"(?i)</body", content):
            at = body.end() if before else body.start()
    content = b"\n".join([content[:at], padding, content[at:]])
    part.set_payload(content.decode("ascii", "surrogateescape"))
    if "Content-Transfer-Encoding" in part:
        part.replace_header("Content-Transfer-Encoding", "8bit")
