"""What a client shows of a calendar invitation (RFC 5545): its titles, descriptions and places.

Never raises. The lines that are wanted are picked out by one pattern, so time is linear.
"""

import re

from spamfilterd.mail.files.contents import Contents
from spamfilterd.mail.limits import Budget

_PROPERTY = re.compile(
    r"\n(?i:(summary|description|location|comment|x-alt-desc|url|attach|conference))"
    r'(;(?>[^":\n]++|"[^"\n]*+"){0,100}+)?:(.*)'
)


def read_calendar(text: str, budget: Budget) -> Contents:
    unfolded = text.replace("\r", "").replace("\n ", "").replace("\n\t", "")
    found, texts, pages = Contents(), [], []
    for line in budget.each_step(_PROPERTY.finditer(unfolded)):
        name, value = line[1].lower(), line[3]
        for escape, meaning in (("\\\\", "\0"), ("\\n", "\n"), ("\\N", "\n"), ("\\", "")):
            value = value.replace(escape, meaning)
        if name in ("url", "attach", "conference"):
            found.urls += [value[:1000]] if "://" in value[:10] else []
        elif name == "x-alt-desc" or "</a>" in value or "<br>" in value:  # as Google writes them
            pages.append(value)
        else:
            texts.append(value)
    found.text, found.html = "\n".join(texts), "<p>".join(pages)
    return found
