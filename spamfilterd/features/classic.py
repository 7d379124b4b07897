"""The tokenizers of the two textbook methods. They read the raw message, with no MIME decoding.

Both take any bytes and raise nothing. Time is linear: at most MAX_CLASSIC_BYTES are read, no
pattern backtracks over a word twice, and words over MAX_STEMMED_LETTERS have no stem.
"""

import re
from functools import lru_cache

from nltk.stem.porter import PorterStemmer
from nltk.tokenize import wordpunct_tokenize

from spamfilterd.mail.headers import Buffer, message_start

MAX_CLASSIC_BYTES = 1 << 20
MAX_STEMMED_LETTERS = 40

# Stricter than the default reader: Enron-Spam has no blank line before a body that starts "hi :".
_HEADER = re.compile(r"(?>[!-9;-~]++:.*\n?(?>[ \t].*\n?)*+)++")
_SUBJECT = re.compile(r"^subject:.*(?:\n[ \t].*)*", re.IGNORECASE | re.MULTILINE)
_TAG = re.compile(r"<[^<>]*+>")
_REPLACEMENTS = [
    (re.compile(r"(?:https?|ftp)://\S*"), " httpaddr "),
    (re.compile(r"(?<!\S)[^\s@]++@\S+"), " emailaddr "),
    (re.compile(r"[0-9]+"), " number "),
    (re.compile(r"\$+"), " dollar "),
]
_WORD = re.compile(r"[^\W_]+")
_stem = lru_cache(maxsize=1 << 16)(PorterStemmer().stem)


def _header_and_body(raw: Buffer) -> tuple[str, str]:
    start = message_start(raw)
    text = raw[start : start + MAX_CLASSIC_BYTES].decode(errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    header = _HEADER.match(text)
    length = header.end() if header else 0
    return text[:length], text[length:]


def wordpunct_tokens(raw: Buffer) -> list[str]:
    """Words and runs of punctuation, case kept, of the literal `Subject:` line and the body."""
    header, body = _header_and_body(raw)
    subject = _SUBJECT.search(header)
    tokens: list[str] = wordpunct_tokenize(f"{subject[0]}\n{body}" if subject else body)
    return tokens


def stem_tokens(raw: Buffer) -> list[str]:
    """Porter stems of the body without tags; URLs, addresses, numbers and $ become fixed words."""
    text = _TAG.sub(" ", _header_and_body(raw)[1].lower())
    for pattern, word in _REPLACEMENTS:
        text = pattern.sub(word, text)
    return [_stem(word) for word in _WORD.findall(text) if len(word) <= MAX_STEMMED_LETTERS]
