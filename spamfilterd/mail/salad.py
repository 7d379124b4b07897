"""Word salad: a long list of innocent words, added to outweigh a message's real text.

Prose repeats words and has punctuation. A long run that does neither is set apart from it.
"""

import re

MIN_WORDS = 60
MIN_DISTINCT_SHARE = 0.88
_SHORTEST_RUN = b"\x01" * (4 * MIN_WORDS)
_IN_RUN = bytes(c > 127 or chr(c).isalnum() or chr(c) in " '-_" for c in range(256))
_LONG_RUN = re.compile(_SHORTEST_RUN + b"\x01*")


def split_salad(text: str) -> tuple[str, str]:
    """A normalised text's prose, and its salad."""
    encoded = text.encode()
    runs = encoded.translate(_IN_RUN)
    if _SHORTEST_RUN not in runs:
        return text, ""
    prose, salad, position = [], [], 0
    for run in _LONG_RUN.finditer(runs):
        words = encoded[run.start() : run.end()].lower().split()
        # Other scripts have punctuation of their own, and repeat their words less.
        latin = sum(map(bytes.isascii, words))
        if latin >= MIN_WORDS and len(set(words)) >= MIN_DISTINCT_SHARE * len(words):
            prose.append(encoded[position : run.start()])
            salad += words
            position = run.end()
    return b" ".join([*prose, encoded[position:]]).decode().strip(), b" ".join(salad).decode()
