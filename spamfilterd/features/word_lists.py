"""Bare lists of words, such as names, order numbers or innocent words added to spam.

A word in a list says nothing of what it would say in prose, so it gets a feature id of its own.
Having a list is no evidence either way. Prose repeats words and has punctuation, and a long run
that does neither is taken for a list. The work is linear in the text.
"""

import re
from itertools import chain, pairwise

MIN_WORDS = 60
MIN_DISTINCT_SHARE = 0.88
_SHORTEST_RUN = b"\x01" * (4 * MIN_WORDS)
_IN_RUN = bytes(c > 127 or chr(c).isalnum() or chr(c) in " '-_" for c in range(256))
_IN_SMALL_RUN = bytes(inside and not 65 <= c <= 90 for c, inside in enumerate(_IN_RUN))
_LONG_RUN = re.compile(_SHORTEST_RUN + b"\x01*")


def split_lists(text: str) -> tuple[str, str]:
    """A normalised text's prose, and its lists of words."""
    encoded = text.encode()
    runs = encoded.translate(_IN_RUN)
    if _SHORTEST_RUN not in runs:
        return text, ""
    # Capitals are tried as borders first, to leave the sentences next to the list whole.
    spans = _list_spans(encoded, encoded.translate(_IN_SMALL_RUN)) or _list_spans(encoded, runs)
    edges = [0, *chain.from_iterable(spans), len(encoded)]
    pieces = [encoded[start:end].decode().strip() for start, end in pairwise(edges)]
    return " ".join(filter(None, pieces[::2])), " ".join(pieces[1::2])


def _list_spans(encoded: bytes, runs: bytes) -> list[tuple[int, int]]:
    spans = []
    for run in _LONG_RUN.finditer(runs):
        start = encoded.find(b" ", *run.span()) if run.start() else 0
        if start < 0:
            continue
        words = encoded[start : run.end()].lower().split()
        # Other scripts have punctuation of their own, and repeat their words less.
        latin = sum(map(bytes.isascii, words))
        if latin >= MIN_WORDS and len(set(words)) >= MIN_DISTINCT_SHARE * len(words):
            spans.append((start, run.end()))
    return spans
