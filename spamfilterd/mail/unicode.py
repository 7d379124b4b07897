"""Text as the eye reads it: no invisible characters, no letters in disguise, single spaces."""

import re
import unicodedata
from itertools import repeat

INVISIBLE = (
    r"\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    r"\u200b-\u200f\u202a-\u202e\u2060-\u206f\ud800-\udfff\ufe00-\ufe0f\ufeff\ufff0-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
BLANK_LETTERS = r"\u2800\u3164\uffa0"
NO_LETTERS = re.compile(r"[\s\xad\u034f\u200b-\u200d\ufeff]*+")
_INVISIBLE = re.compile(f"[{INVISIBLE}][{INVISIBLE}]*")
_RIGHT_TO_LEFT, _END_OF_OVERRIDE = "\u202e", "\u202c"
_OVERRIDDEN = re.compile(r"\u202e([^\u202c\u202d]*+)")
_RIGHT_TO_LEFT_LETTER = re.compile(r"[\u0590-\u08ff]")
_OTHER_SPACE = re.compile(r"[^\S ]")
_PIECE_CHARS = 256
_PRINTABLE = bytes(range(32, 127))

# Latin in all but code point, wherever they stand. NFKC covers the other styled alphabets.
_STYLED = str.maketrans(
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ"
    + "".join(chr(first + n) for first in (0x1F150, 0x1F170) for n in range(26))
    + "\u2800\u3164\uffa0",
    "abcdefghijklmnopqrstuvwyz" + "ABCDEFGHIJKLMNOPQRSTUVWXYZ" * 2 + "   ",
)
# Letters of other scripts that pass for the Latin one, and are folded only among Latin ones.
_TWINS = {
    "a": "аαɑ", "b": "ьƅ", "c": "сϲ", "d": "ԁ", "e": "еєεҽ", "f": "ғ", "g": "ɡց", "h": "һհн",
    "i": "іιɩӏ", "j": "јϳ", "k": "кκ", "m": "м", "n": "пոη", "o": "оοօσ", "p": "рρ", "q": "ԛզ",
    "r": "г", "s": "ѕ", "t": "тτ", "u": "υս", "v": "νѵ", "w": "ԝѡω", "x": "хχ", "y": "уүγ",
    "A": "АΑᎪꓮ", "B": "ВΒᏴꓐ", "C": "СϹᏟꓚ", "D": "Ꭰꓓ", "E": "ЕΕᎬꓰ", "F": "Ϝꓝ", "G": "ԌᏀꓖ",
    "H": "НΗᎻꓧ", "I": "ІΙӀꓲ", "J": "ЈᎫꓙ", "K": "КΚᏦꓗ", "L": "Ꮮꓡ", "M": "МΜᎷꓟ", "N": "Νꓠ",
    "O": "ОΟՕꓳ", "P": "РΡᏢꓑ", "Q": "Ԛ", "R": "Ꭱꓣ", "S": "ЅՏᏚꓢ", "T": "ТΤᎢꓔ", "U": "Սꓴ",
    "V": "ѴᏙꓦ", "W": "ԜᎳꓪ", "X": "ХΧꓫ", "Y": "УҮΥꓬ", "Z": "ΖᏃꓜ",
}  # fmt: skip
_LOOKALIKES = {ord(twin): latin for latin, twins in _TWINS.items() for twin in twins}
_LOOKALIKE = f"[{''.join(_TWINS.values())}]"
_LATIN = "A-Za-z\xc0-\u024f\u1e00-\u1eff"
_STYLED_LETTER = re.compile(f"[{''.join(map(chr, _STYLED))}]")
_ANY_LOOKALIKE = re.compile(_LOOKALIKE)
_MIXED_SCRIPTS = re.compile(f"[A-Za-z](?:{_LOOKALIKE}|(?<={_LOOKALIKE}.))")
_LETTERS = re.compile(r"[^\W\d_]+")
_LATIN_WORD = re.compile(f"[{_LATIN}]+")
_LATIN_LETTER = re.compile(f"[{_LATIN}]")
_COMBINING = re.compile(r"[\u0300-\u036f\u1161-\u11c2\u3099\u309a]")
_STRAY_MARKS = re.compile(r"[\u0300-\u036f](?<=[ -~].)[\u0300-\u036f]*")
_WORD = re.compile(r"[\w\u0300-\u036f\u0590-\u05c7\u064b-\u0670\u0900-\u0963\u0966-\u0eff]+")


def normalise(text: str) -> tuple[str, bool]:
    """The text as read, and whether any of its letters were in disguise."""
    if _RIGHT_TO_LEFT in text:  # an override ends with its line
        text = text.replace("\n", _END_OF_OVERRIDE + "\n")
    text = _with_single_spaces(text)
    # Most text has few characters beyond printable ASCII, so each step first looks at just those.
    unusual = text.encode(errors="surrogatepass").translate(None, _PRINTABLE)
    if not unusual:
        return text, False
    rare = " ".join(set(unusual.decode(errors="surrogatepass")))
    if _OTHER_SPACE.search(rare):
        text, rare = " ".join(text.split()), " ".join(rare.split())
    respace = disguised = False
    if _RIGHT_TO_LEFT in rare:
        text, disguised = _in_order_shown(text)
    if _INVISIBLE.search(rare):
        text, respace = _INVISIBLE.sub("", text), True
    if _STYLED_LETTER.search(rare):
        disguised |= bool(_STYLED_LETTER.search(re.sub(f"[{BLANK_LETTERS}]", "", rare)))
        text, respace = text.translate(_STYLED), True
    if not unicodedata.is_normalized("NFKC", rare) or _COMBINING.search(rare):
        # Word by word, because normalising costs the same for the many that need none.
        words = [word if word.isascii() else _compatible(word) for word in text.split()]
        text, respace = _STRAY_MARKS.sub("", " ".join(words)), True
        rare = unicodedata.normalize("NFKC", rare)
    if respace:
        text = _with_single_spaces(text)
    if _ANY_LOOKALIKE.search(rare) and _MIXED_SCRIPTS.search(text):
        folded = _LETTERS.sub(_fold_latin_word, text)
        return folded, disguised or folded != text
    return text, disguised


def _with_single_spaces(text: str) -> str:
    """For the commonest kinds of space. This makes no object for each word, as `split` would."""
    text = text.replace("\n", " ").replace("\r", " ").replace("\t", " ").replace("\xa0", " ")
    return " ".join(filter(None, map(str.strip, text.split("  "), repeat(" "))))


def _compatible(word: str) -> str:
    """NFKC, in pieces if the word is long: putting a run of marks in order takes quadratic time."""
    if len(word) <= _PIECE_CHARS:
        return unicodedata.normalize("NFKC", word)
    starts = range(0, len(word), _PIECE_CHARS)
    return "".join([_compatible(word[start : start + _PIECE_CHARS]) for start in starts])


def backwards(text: str) -> str:
    """Mark a text that is shown from right to left, letter by letter, for `normalise` to turn."""
    return _RIGHT_TO_LEFT + text.replace("\n", " ") + _END_OF_OVERRIDE


def _in_order_shown(text: str) -> tuple[str, bool]:
    """Turn round the text under each override, unless its script is read that way anyway."""
    joined = text.replace(_END_OF_OVERRIDE + _RIGHT_TO_LEFT, "")
    turned = _OVERRIDDEN.sub(
        lambda run: run[1] if _RIGHT_TO_LEFT_LETTER.search(run[1]) else run[1][::-1], joined
    )
    return turned, any(map(_LATIN_LETTER.search, _OVERRIDDEN.findall(joined)))


def _fold_latin_word(match: re.Match[str]) -> str:
    word = match[0]
    if word.isascii() or not _LATIN_LETTER.search(word):
        return word
    folded = word.translate(_LOOKALIKES)
    return folded if _LATIN_WORD.fullmatch(folded) else word


def plain_words(text: str) -> str:
    """The words of a normalised text, in lower case and without punctuation."""
    return " ".join(_WORD.findall(text.lower()))
