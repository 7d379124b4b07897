"""Readable tokens from what surrounds the text: chosen header fields, links and markup."""

import re

from spamfilterd.mail.links import site
from spamfilterd.mail.message import Message

_WORDS = re.compile(r"[^\W\d_]+")


def header_tokens(message: Message) -> list[str]:
    tokens = []
    for name in ("from", "reply-to", "x-mailer", "user-agent"):
        words = _WORDS.findall(message.header_text(name.encode()).lower())
        tokens += [f"{name}:{word}" for word in words[:20]]
    return tokens


def link_tokens(message: Message) -> list[str]:
    return [f"link:{site(host)}" for host in message.link_hosts]


def markup_tokens(message: Message) -> list[str]:
    return [*message.tricks, *message.media_types, *(f"<{tag}>" for tag in message.html_tags)]
