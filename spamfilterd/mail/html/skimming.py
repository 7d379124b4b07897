"""The text and links of HTML, found without a tree and with no regard to styles.

This is for Outlook's conditional comments, and for what lies past the limits of the full reading.
Never raises. Past MAX_SKIMMED_TAGS, only the very end of each page is read.
"""

import re

from turbohtml import unescape

from spamfilterd.mail.html.defaults import BLOCKS
from spamfilterd.mail.limits import Budget
from spamfilterd.mail.sampling import tidied, whole

_NOT_TEXT = r"<!--(?:-?>|.*?(?:-->|\Z))|<(style|script|xml|title)(?=[\s>]).*?(?:</\1\s*+>|\Z)"
_BREAKING_TAGS = "|".join(sorted({*BLOCKS.split(), "table", "tr", "td", "th"}, reverse=True))
_NO_TEXT = re.compile(_NOT_TEXT, re.DOTALL | re.IGNORECASE)
_MARKUP = re.compile(rf"<(?:/?(?:{_BREAKING_TAGS})(?![\w:])()|(?=[!?/a-z]))[^>]*+>?", re.IGNORECASE)
_HREF = re.compile(r"""=(?<=\s[hH][rR][eE][fF]=)\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]++))""")
_MAY_HOLD_TEXT = re.compile(r">\s*+(?!&nbsp;<)[^<\s]")
_TAIL_SHARE = 200
_MAX_LINKS_CHARS = 1 << 20


def skim(html: str, budget: Budget) -> tuple[str, list[str]]:
    """The text, and the address of each link."""
    tags = html.count("<")
    if tags > budget.skimmed_tags:
        budget.note_passed("html")
        unread = html.split("<", max(0, budget.skimmed_tags))[-1]
        tail = unread[-(len(unread) // _TAIL_SHARE + 100) :]
        html = f"{html[: len(html) - len(unread)]}p> {tail}"
    budget.skimmed_tags -= tags
    html = _NO_TEXT.sub("", html)
    urls = [unescape("".join(url)) for url in _HREF.findall(html, 0, _MAX_LINKS_CHARS)]
    if not _MAY_HOLD_TEXT.search(">" + html):
        return "", urls
    # Splitting leaves "" for each tag that parts words, and None for any other.
    pieces = _MARKUP.split(html)
    pieces[1::2] = ["" if mark is None else " " for mark in pieces[1::2]]
    return unescape(whole(tidied("".join(pieces)))), urls
