"""A bounded sample of a long text: its opening, then windows spread over the rest to its end.

Blank and invisible characters count for nothing, so no amount of them pushes words out.
"""

import re

from spamfilterd.mail.unicode import BLANK_LETTERS, INVISIBLE

WHOLE_TEXT_CHARS = 6000  # anything up to here is read whole
OPENING_WORDS = 750
UNBROKEN_CHARS = 60_000
WINDOWS = 8
WINDOW_WORDS = 48

_BLANK = rf"\s{INVISIBLE}{BLANK_LETTERS}"
# Scripts without spaces have no words to count, so a long run counts as several.
_WORD = rf"(?>[{_BLANK}]*+[^{_BLANK}]{{1,8}}+)"
_OPENING = re.compile(f"{_WORD}{{1,{OPENING_WORDS}}}+")
_LONG_OPENING = re.compile(f"{_WORD}{{1,{UNBROKEN_CHARS // 5}}}+")
_WINDOW = re.compile(f"{_WORD}{{1,{WINDOW_WORDS}}}+")
_BLANK_RUN = re.compile(f"[{_BLANK}]{{64,}}+")
_SPACE = re.compile(r"\s")
_TAIL_CHARS = WINDOW_WORDS * 8


def tidied(text: str) -> str:
    """Offsets into a long text must not depend on its line ends. The others here take this."""
    return text.replace("\r\n", "\n").strip() if len(text) > WHOLE_TEXT_CHARS else text


def sample(text: str) -> str:
    if len(text) <= WHOLE_TEXT_CHARS:
        return text
    opening = _OPENING.match(text)
    if not opening:
        return ""
    first, last = opening.end(), len(text) - _TAIL_CHARS
    spans = [[0, first]]
    for number in range(1, WINDOWS + 1):
        start = first + (last - first) * number // WINDOWS
        read = spans[-1][1]
        start = _word_start(text, start) if start > read else read
        if not (window := _WINDOW.match(text, start)):
            break
        end = window.end()
        if number == WINDOWS and len(text) - end < _TAIL_CHARS:
            end = len(text)
        if start == read:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    sampled = " ".join(text[start:end] for start, end in spans)
    return _BLANK_RUN.sub(_shorten, sampled) if len(sampled) > 8 * WHOLE_TEXT_CHARS else sampled


def whole(text: str) -> str:
    """A text without gaps, unless it is longer than anyone reads: then its opening and a sample."""
    if len(text) <= UNBROKEN_CHARS or not (opening := _LONG_OPENING.match(text)):
        return text[:UNBROKEN_CHARS]
    return f"{_BLANK_RUN.sub(_shorten, opening[0])} {sample(text[opening.end() :])}"


def _word_start(text: str, position: int) -> int:
    space = _SPACE.search(text, position, position + 40)
    return space.start() if space else position


def _shorten(blanks: re.Match[str]) -> str:
    return " " if _SPACE.search(blanks[0]) else ""
