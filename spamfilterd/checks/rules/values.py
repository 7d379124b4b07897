"""What each part of a rule is held against: decoded values, none with a line feed in it.

A rule against a message sees all that any reader might see. A rule in its favour sees only what
every reader sees, so that hidden text or a second From earns nothing. Nothing is raised, and the
work is bounded by `mail.limits`.
"""

import re
from collections.abc import Callable, Container
from typing import NamedTuple
from urllib.parse import unquote

from spamfilterd.checks.authorship import has_one_author
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.lists import MAX_FROM_FIELDS
from spamfilterd.mail import addresses
from spamfilterd.mail.body import file_name
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import decode_header
from spamfilterd.mail.limits import MAX_FIELD_BYTES
from spamfilterd.mail.message import Message, shown_name
from spamfilterd.mail.threads import person
from spamfilterd.mail.unicode import normalise

MAX_URL_CHARS = 500
_UP_TO_PATH = re.compile(r"\s*(?:(?i:(https?|ftp)):)?[/\\]*[^/\\?#]*[/\\]?")
_FOLDERS = re.compile(r".*[/\\]")


class Mail(NamedTuple):
    message: Message
    envelope: Envelope
    facts: Facts


def recipients(mail: Mail) -> list[list[str]]:
    """The spellings of each recipient. Without an envelope, To and Cc count as one recipient."""
    if any("@" in address for address in mail.envelope.recipients):
        return [_spellings(address) for address in dict.fromkeys(mail.envelope.recipients)]
    shown = (addresses.parse_mailboxes(mail.message.header(name)) for name in (b"to", b"cc"))
    return [[one for field in shown for mailbox in field for one in _spellings(mailbox.address)]]


def _spellings(address: str) -> list[str]:
    plain = _line(addresses.normalise(address))
    return [plain, _line(person(address))] if "+" in plain else [plain]


def _line(text: str) -> str:
    return text if text.isascii() and text.isprintable() else normalise(text)[0]


def _authors(mail: Mail, is_favour: bool) -> list[addresses.Mailbox]:
    message = mail.message
    if has_one_author(message):
        return [] if is_favour and mail.facts.dmarc == "fail" else [message.author]
    if is_favour:
        return []
    fields = [value for name, value in message.headers if name == b"from"]
    shown = {*fields[:MAX_FROM_FIELDS], *fields[-1:]}
    return [message.author, *(one for field in shown for one in addresses.parse_mailboxes(field))]


def _from(mail: Mail, is_favour: bool) -> list[str]:
    found = [_line(author.address) for author in _authors(mail, is_favour)]
    if mail.envelope.sender and not is_favour:
        found.append(_line(addresses.normalise(mail.envelope.sender)))
    return found


def _from_name(mail: Mail, is_favour: bool) -> list[str]:
    fields, charset = mail.message.fields, mail.message.charset
    return [normalise(shown_name(one, fields, charset))[0] for one in _authors(mail, is_favour)]


def _subject(mail: Mail, is_favour: bool) -> list[str]:
    """With and without another filter's tag, such as [SPAM]."""
    message = mail.message
    found = [message.subject, normalise(message.written_subject)[0]]
    if not is_favour and (other := message.other_subject):
        found.append(other)
    return found


def _text(mail: Mail, is_favour: bool) -> list[str]:
    message = mail.message
    is_added = message.doubtful_text and not is_favour
    return [message.whole_text, message.doubtful_text] if is_added else [message.whole_text]


def header(mail: Mail, is_favour: bool, names: Container[object] | None = None) -> list[str]:
    """The fields with these names, or all of them."""
    found = []
    for name, value in mail.message.headers:
        if names is not None and name not in names:
            continue
        if value.isascii() and b"=?" not in value:  # most fields, and several times as fast
            text = b" ".join(value[:MAX_FIELD_BYTES].split()).decode()
        else:
            text = normalise(decode_header(value, mail.message.charset))[0]
        found.append(f"{name.decode()}: {text}")
    return found


def _link(mail: Mail, is_favour: bool) -> list[str]:
    """Each host, and each address as scheme://host/path, without any login or port."""
    message = mail.message
    hosts = set(message.link_hosts).difference(message.carried_hosts if is_favour else ())
    found = list(hosts)
    for url, host in message.link_urls.items():
        if host in hosts and (start := _UP_TO_PATH.match(url)):
            path = _line(unquote(url[start.end() : start.end() + MAX_URL_CHARS]))
            found.append(f"{start[1] or 'http'}://{host}/{path}")
    return found


def _attachment(mail: Mail, is_favour: bool) -> list[str]:
    """Each name as it is written, and as Windows saves it: without folders and final dots."""
    message = mail.message
    names = [name for _, name in message.attachments]
    if not is_favour:
        names += [file_name(name, message.charset) for name in message.part_names]
    return names + [_FOLDERS.sub("", name).rstrip(". ") for name in names]


VALUES: dict[str, Callable[[Mail, bool], list[str]]] = {
    "from": _from,
    "from_name": _from_name,
    "subject": _subject,
    "text": _text,
    "header": header,
    "link": _link,
    "attachment": _attachment,
}
