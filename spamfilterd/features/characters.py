"""Words and letter sequences, hashed as arrays of UTF-16 code units: no Python loop per token.

A token is a run of letters and digits, or any other single character, so each punctuation mark
and each Chinese or Japanese character is one. All digits are alike, which keeps dates out.
"""

import numpy as np
from numpy.typing import NDArray

Units = NDArray[np.uint16]
Hashes = NDArray[np.uint32]

MAX_UNITS = 12_000  # more than any sample of text has
GRAM = 4
_SPACE, _LETTER, _ALONE = 0, 1, 2
_BASE = 0x01000193


def _tables() -> tuple[Units, Hashes, NDArray[np.uint8]]:
    folded = np.arange(1 << 16, dtype=np.uint16)
    folded[ord("0") : ord("9") + 1] = ord("0")
    lower = folded.astype(np.uint32)
    for first, last in ((0x41, 0x590), (0x1E00, 0x2000)):
        lower[first:last] = [ord(chr(unit).lower()[0]) for unit in range(first, last)]
    lower[ord(" ")] = 0
    kinds = np.full(1 << 16, _ALONE, np.uint8)
    kinds[:0xC0] = [_LETTER if chr(unit).isalnum() else _ALONE for unit in range(0xC0)]
    # Alphabets that put spaces between words, Hangul, and surrogates, which come in pairs.
    for first, last in ((0xC0, 0xE00), (0x10A0, 0x1780), (0x1D00, 0x2000), (0xAC00, 0xE000)):
        kinds[first:last] = _LETTER
    kinds[ord(" ")] = _SPACE
    return folded, lower, kinds


def _powers(base: int) -> Hashes:
    return np.cumprod(np.full(MAX_UNITS, base, np.uint32), dtype=np.uint32)


_FOLDED, _LOWER, _KINDS = _tables()
_POWERS, _INVERSE_POWERS = _powers(_BASE), _powers(pow(_BASE, -1, 1 << 32))
_GRAM_MIXER = np.uint64(0x9E3779B97F4A7C15)


def code_units(text: str) -> NDArray[np.intp]:
    return np.frombuffer(text[:MAX_UNITS].encode("utf-16-le"), "<u2")[:MAX_UNITS].astype(np.intp)


def length(text: str) -> int:
    """In code units."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def hash_tokens(units: NDArray[np.intp]) -> tuple[Hashes, NDArray[np.intp]]:
    """Each token's hash, in lower case, and where it starts. The first unit must be a space."""
    kinds = _KINDS.take(units)
    starts = (kinds[1:] > (kinds[:-1] & _LETTER)).nonzero()[0]
    # A polynomial over the whole text, cut at the tokens and shifted back to their starts.
    terms = _LOWER.take(units[1:])
    terms *= _POWERS[: len(terms)]
    hashes: Hashes = np.add.reduceat(terms, starts, dtype=np.uint32)
    hashes *= _INVERSE_POWERS.take(starts)
    return hashes, starts


def hash_grams(units: NDArray[np.intp]) -> Hashes:
    """The hash of the GRAM units from each position, case kept. There must be that many."""
    windows = np.ndarray(len(units) - GRAM + 1, "<u8", _FOLDED.take(units), 0, 2)
    hashes: Hashes = (windows * _GRAM_MIXER).view("<u4")[1::2]
    return hashes


def as_text(units: NDArray[np.intp]) -> str:
    return units.astype("<u2").tobytes().decode("utf-16-le", "ignore")
