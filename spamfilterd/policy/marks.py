"""What a verdict writes into a message and into an SMTP reply.

Nothing here raises, and nothing but the Subject itself carries text from the message.
"""

import re
from binascii import b2a_base64
from collections.abc import Sequence

from spamfilterd import __version__
from spamfilterd.mail.headers import decode_header
from spamfilterd.policy.decide import Verdict

OUR_PREFIX = "x-spam"  # incoming fields that start so are forged, or another site's opinion
MAX_STARS = 50
MAX_LINE_BYTES = 900
MAX_TESTS_SHOWN = 100
_TESTS_LINE_CHARS, _TESTS_ON_A_LINE = 700, 10
_CHARS_PER_WORD = 11  # at four bytes each, the most that an encoded-word of 75 can hold
_NOT_QUEUE_ID = re.compile(r"[^\w.-]", re.ASCII)

Field = tuple[str, str]


def shown_score(verdict: Verdict) -> str:
    """One decimal, rounded so that the number never contradicts the verdict."""
    if -0.15 < verdict.score - verdict.required < 0.15:
        score, required = round(verdict.score, 1), round(verdict.required, 1)
        return f"{score if verdict.spam else min(score, required - 0.1):z.1f}"
    return f"{verdict.score:z.1f}"


def verdict_fields(verdict: Verdict, limits: Sequence[str], model: str, host: str) -> list[Field]:
    """The X-Spam fields, top first. Folds are a bare line feed, as milters write them."""
    score = shown_score(verdict)
    status = (
        f"{'Yes' if verdict.spam else 'No'}, score={score} required={verdict.required:.1f}"
        f" tests={_listed(verdict.tests) or 'none'}"
        f"{' limits=' if limits else ''}{','.join(limits)}\n\tmodel={model} version={__version__}"
    )
    fields = [
        ("X-Spam-Checker-Version", f"spamfilterd {__version__} on {host}"),
        ("X-Spam-Level", "*" * min(int(float(score)), MAX_STARS)),
        ("X-Spam-Status", status),
    ]
    if verdict.spam:
        fields[1:1] = [("X-Spam-Flag", "YES"), ("X-Spam", "Yes")]
    return fields


def _listed(tests: Sequence[str]) -> str:
    """Many rules can match, so a long list is cut short and folded."""
    if len(whole := ",".join(tests)) <= _TESTS_LINE_CHARS:
        return whole
    shown, step = tests[:MAX_TESTS_SHOWN], _TESTS_ON_A_LINE
    return ",\n\t".join(",".join(shown[at : at + step]) for at in range(0, len(shown), step))


def tagged_subject(tag: str, subject: bytes, charset: str) -> str | None:
    """The Subject with `tag` ahead of it, or None if it is there already.

    Encoded-words and UTF-8 stay as they came. Other 8-bit text, which pymilter cannot hand back to
    the MTA, is recoded as UTF-8 encoded-words.
    """
    tag, decoded = tag.strip(), decode_header(subject, charset)
    if decoded.lstrip().startswith(tag):
        return None
    try:
        text = subject.decode().replace("\r\n", "\n").lstrip(" \t\n")
    except UnicodeDecodeError:
        pieces = (decoded[i : i + _CHARS_PER_WORD] for i in range(0, len(decoded), _CHARS_PER_WORD))
        encoded = (b2a_base64(piece.encode(errors="replace"), newline=False) for piece in pieces)
        text = "\n ".join(f"=?UTF-8?B?{word.decode()}?=" for word in encoded)
    fold = "\n" if len(subject.partition(b"\n")[0]) > MAX_LINE_BYTES else ""
    return f"{tag}{fold} {text}" if text else tag


def plain_queue_id(macro: str) -> str:
    """A queue id that is safe in a reply and in the log."""
    return macro[:64] if macro.isalnum() and macro.isascii() else _NOT_QUEUE_ID.sub("", macro[:64])


def rejection_text(queue_id: str, contact: str) -> str:
    """What the sender learns: enough to ask about it, and no score to tune spam against."""
    text = "Message rejected as spam"
    if queue_id:
        text += f" (id {queue_id})"
    return f"{text}. If this is a mistake, contact {contact}" if contact else text
