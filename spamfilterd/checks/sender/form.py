"""Signs from the other header fields, and from how the message is built."""

import re
from collections.abc import Iterator

from spamfilterd.checks.sender import vocabulary
from spamfilterd.checks.sender.brands import borrowed_brands, brands_among
from spamfilterd.checks.sender.profile import Sender, is_disguised, plain_words
from spamfilterd.checks.standing import Standing, StandingTable
from spamfilterd.mail.addresses import domain_of
from spamfilterd.mail.domains import registered_domain
from spamfilterd.mail.message import Message

LITTLE_TEXT_CHARS = 120
MAX_SUBJECT_CHARS = 300
FEW_FILES = 4

_REPLY = re.compile(r"(?i)(?:re|aw|res|sv)\s*:")
_SHOUTING = re.compile(r"!!|\$\$|\A[^a-z]*?[A-Z]{4}[^a-z]*?[A-Z]{4}[^a-z]*\Z")
_PADDING = re.compile(r"\S {5}|__|[a-z]_[A-Za-z]+_[A-Za-z]")
# A day, a month, a recent year, a time, and a zone that exists.
_DATE = re.compile(
    rb"\d[ -]+[A-Za-z]{3}[ -]+(?:19|2\d)\d\d\s+\d\d?:\d\d(?::\d\d)?\s+"
    rb"(?:[+-](?:0\d|1[0-4])(?:00|30|45)\b|[A-Z]{2,4}\b)"
)
_URGENT = (b"1", b"high")
_ATTACHMENT_SIGNS = {
    **dict.fromkeys(vocabulary.ARCHIVE_EXTENSIONS, "ATTACHED_ARCHIVE"),
    **dict.fromkeys(vocabulary.PAGE_EXTENSIONS, "ATTACHED_WEB_PAGE"),
    **dict.fromkeys(vocabulary.PROGRAM_EXTENSIONS, "ATTACHED_PROGRAM"),
}


def reply_sign(sender: Sender, reply_to: str, table: StandingTable) -> str:
    if reply_to in ("", sender.address):
        return ""
    reply_host = domain_of(reply_to)
    if table.of_host(reply_host) in (Standing.FREE_MAIL, Standing.DISPOSABLE):
        return "REPLY_TO_FREE_MAIL"
    is_own = sender.is_vouched_for or sender.owns(registered_domain(reply_host))
    return "" if is_own else "REPLY_TO_ELSEWHERE"


def field_signs(sender: Sender, message: Message, shown_recipient: str) -> Iterator[str]:
    fields = message.fields
    if sender.address and not shown_recipient and b"cc" not in fields:
        yield "NO_RECIPIENT_SHOWN"
    if sender.is_vouched_for:
        return
    if sender.address and shown_recipient == sender.address:
        yield "ADDRESSED_TO_SENDER"
    if sender.domain and sender.domain.encode() in message.header(b"message-id").lower():
        yield "MESSAGE_ID_OWN"
    elif sender.standing is Standing.FREE_MAIL and sender.proof != "VERIFIED":
        yield "FREE_MAIL_SENT_ELSEWHERE"
    if b"date" in fields and not _DATE.search(fields[b"date"], 0, 100):
        yield "DATE_MALFORMED"
    if b"list-unsubscribe-post" in fields:
        yield "ONE_CLICK_UNSUBSCRIBE"
    if (message.header(b"x-priority") or message.header(b"importance")).lower().startswith(_URGENT):
        yield "HIGH_PRIORITY"
    is_answer = b"in-reply-to" in fields or b"references" in fields
    if sender.address and _REPLY.match(message.subject) and not is_answer:
        yield "FAKE_REPLY"
    if is_answer and " > " in message.text:
        yield "ANSWERS_A_MESSAGE"


def subject_signs(sender: Sender, message: Message) -> Iterator[str]:
    written = message.written_subject[:MAX_SUBJECT_CHARS]
    if is_disguised(written):
        yield "SUBJECT_DISGUISED"
    if sender.is_vouched_for:
        return
    subject = message.subject[:MAX_SUBJECT_CHARS]
    if borrowed_brands(sender, brands_among(plain_words(subject))):
        yield "SUBJECT_BORROWS_BRAND"
    if _SHOUTING.search(subject):
        yield "SUBJECT_SHOUTS"
    if _PADDING.search(written):
        yield "SUBJECT_PADDED"


def form_signs(sender: Sender, message: Message) -> Iterator[str]:
    # An archive of many files is a project, where pages and scripts are nothing unusual.
    is_project = len(message.attachments) > FEW_FILES
    for media_type, name in message.attachments:
        if is_project and media_type.startswith("inside "):
            continue
        if sign := _ATTACHMENT_SIGNS.get(name.lower().rstrip(". ").rpartition(".")[2]):
            yield sign
    if "disguised-letters" in message.tricks:
        yield "TEXT_DISGUISED"
    if sender.is_vouched_for:  # hidden previews and image-only offers are normal for shops
        return
    if len(message.text) < LITTLE_TEXT_CHARS and (message.link_hosts or message.image_hosts):
        yield "LITTLE_TEXT"
    if "!!" in message.text:
        yield "TEXT_SHOUTS"
    if "text/html" in message.media_types and "text/plain" not in message.media_types:
        yield "HTML_ONLY"
    if "much-hidden-text" in message.tricks:
        yield "HIDES_MUCH_TEXT"
