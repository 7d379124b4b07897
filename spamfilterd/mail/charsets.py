"""Bytes to text, by the charset labels that mail really carries. Never raises."""

import codecs
from functools import lru_cache

import turbohtml.detect  # noqa: F401 (it registers the whatwg-* codecs)
import webencodings

# Senders put a narrow label on text that needs its superset. Keyed by the WHATWG name.
_SUPERSETS = {
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "euc-jp": "euc_jis_2004",
    "iso-2022-jp": "iso2022_jp_ext",
}
# Labels that mail uses and the web does not. Python's own registry is not asked, because it
# would also answer to "punycode" or "unicode_escape".
_MAIL_LABELS = {
    "utf7": "utf-7",
    "unicode11utf7": "utf-7",
    "utf32": "utf-32",
    "iso2022kr": "iso2022_kr",
    "csiso2022kr": "iso2022_kr",
    "iso2022jp1": "iso2022_jp_1",
    "iso2022jp2": "iso2022_jp_ext",  # Python's iso2022_jp_2 raises RuntimeError on some input
    "iso2022jp3": "iso2022_jp_3",
    "cp50220": "iso2022_jp_ext",
    "cp50221": "iso2022_jp_ext",
    "hzgb2312": "hz",
    "chinesebig5": "big5hkscs",
    "euccn": "gb18030",
    **{f"{ibm}{page}": f"cp{page}" for ibm in ("cp", "ibm") for page in (437, 850, 852, 855)},
    **{f"{ms}{page}": f"cp{page}" for ms in ("cp", "ms") for page in (932, 936, 949, 950)},
    **dict.fromkeys(("cp874", "ms874"), "whatwg-windows-874"),
}
_DEFAULT_LABELS = ("usascii", "ascii")  # mailers write these without looking at the text


@lru_cache(maxsize=256)
def _encoding(label: str) -> webencodings.Encoding | None:
    bare = label.replace("-", "").replace("_", "")
    if bare in _DEFAULT_LABELS:
        return None
    known = webencodings.lookup(label) or webencodings.lookup(label.replace("_", "-"))
    if codec := _MAIL_LABELS.get(bare) or (known and _SUPERSETS.get(known.name)):
        return webencodings.Encoding(codec, codecs.lookup(codec))
    if known is None or known.name == "replacement":
        return None
    if known.name.startswith("utf-"):
        return known
    # Python's own single-byte codecs take a hundred times as long over a byte that they lack.
    return webencodings.Encoding(known.name, codecs.lookup("whatwg-" + known.name))


def is_slow(data: bytes, label: str) -> bool:
    """Whether each bad byte in `data` would cost a call of an error handler."""
    encoding = _encoding(label[:40])
    is_wide = encoding and encoding.name.startswith(("utf-7", "utf-16", "utf-32"))
    return bool(is_wide) or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def decode_text(data: bytes, label: str, neighbour_label: str = "") -> str:
    """Decode by `label`. With no usable one: UTF-8, or else like the text next to it."""
    encoding = _encoding(label[:40])
    if encoding is None and b"\x1b$" not in data:  # an ISO-2022 shift is valid UTF-8 too
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    encoding = encoding or _encoding(neighbour_label[:40]) or _encoding("windows-1252")
    text: str = webencodings.decode(data, encoding, "replace")[0]
    return text
