"""The From domains that DMARC must judge. Never raises, and parses at most MAX_FROM_BYTES."""

from typing import NamedTuple

from spamfilterd.checks.answers import is_domain
from spamfilterd.mail.addresses import MAX_MAILBOXES, parse_mailboxes
from spamfilterd.mail.message import Message

MAX_AUTHORS = 3  # From fields, and domains in them
MAX_FROM_BYTES = 4096


class Authors(NamedTuple):
    domains: list[str]
    is_plain: bool  # there is one domain, and every client would show it
    are_too_many: bool = False


def read_authors(message: Message) -> Authors:
    fields = [value for name, value in message.headers if name == b"from"]
    is_single = len(fields) == 1 and "headers" not in message.limits
    if is_single and message.author.is_well_formed:
        mailboxes = [message.author]
    elif len(fields) > MAX_AUTHORS or sum(map(len, fields)) > MAX_FROM_BYTES:
        shown = list(filter(is_domain, [message.author.domain]))
        return Authors(shown, is_plain=False, are_too_many=True)
    else:
        parsed = (one for field in fields for one in parse_mailboxes(field))
        mailboxes = [mailbox for mailbox in parsed if mailbox.address]
    domains = list(dict.fromkeys([mailbox.domain for mailbox in mailboxes]))
    valid = list(filter(is_domain, domains))
    if len(domains) > MAX_AUTHORS or len(mailboxes) >= MAX_MAILBOXES:
        return Authors(valid[:MAX_AUTHORS], is_plain=False, are_too_many=True)
    # An unquoted comma in the name is sloppy, but leaves no doubt of the domain.
    is_clear = len(domains) == len(valid) == 1 and all(one.is_well_formed for one in mailboxes)
    return Authors(valid, is_single and is_clear)
