"""The log: lines on standard error, each in one write so that processes do not interleave.

Nothing here raises, not even on a full disk, and a reader that has stalled for STALL_SECONDS loses
lines rather than holding up mail. Text from outside goes through `quoted`, which makes it one
bounded ASCII word in double quotes.
"""

import logging
import os
import select
from json.encoder import encode_basestring_ascii

STALL_SECONDS = 1.0
_STDERR = 2
_FRAMES_SHOWN = 3
_has_stalled = False


def write(line: str) -> bool:
    """Log a line, and return whether that worked."""
    global _has_stalled
    try:
        _, ready, _ = select.select((), (_STDERR,), (), 0 if _has_stalled else STALL_SECONDS)
        _has_stalled = not ready
        return bool(ready and os.write(_STDERR, f"{line}\n".encode(errors="replace")))
    except OSError:
        return False


def event(level: str, text: str) -> None:
    write(f"{level}: {text if text.isprintable() else quoted(text, 3000)}")


def quoted(text: str, limit: int = 300) -> str:
    word = encode_basestring_ascii(text[:limit])
    while len(word) > limit:
        text = text[: min(len(text), limit) * 3 // 4]
        word = encode_basestring_ascii(text + "...")
    return word


def describe(error: BaseException) -> str:
    """An exception and the innermost places that it passed through, in one line."""
    places, trace = [], error.__traceback__
    while trace:
        places.append(f"{os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno}")
        trace = trace.tb_next
    return f"{type(error).__name__}: {str(error)[:200]} ({' > '.join(places[-_FRAMES_SHOWN:])})"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = f": {describe(error)}" if error else ""
        event(record.levelname.lower(), record.getMessage() + cause)


def capture_logging() -> None:
    """Send what goes through the `logging` module to this log too."""
    logging.getLogger().addHandler(_Handler())
    logging.getLogger("spamfilterd").setLevel(logging.INFO)
