"""SpamAssassin's spamd protocol, without I/O: request heads in, replies out.

A bad request raises Refusal, which holds the protocol's own error reply. A request's head is at
most MAX_HEAD_BYTES, and its message at most MAX_MESSAGE_BYTES.
"""

import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spamfilterd import __version__
from spamfilterd.learning.teaching import Verb
from spamfilterd.mail.headers import Buffer, message_start
from spamfilterd.mail.limits import MAX_MESSAGE_BYTES
from spamfilterd.policy import marks
from spamfilterd.protocols.result import ScanResult

MAX_HEAD_BYTES = 8192
SCORING_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "HEADERS", "PROCESS")
REWRITING_VERBS = ("HEADERS", "PROCESS")
PONG = b"SPAMD/1.5 0 PONG\r\n"
EX_TIMEOUT = 79  # spamd's own addition to sysexits.h

_OK = "SPAMD/1.1 0 EX_OK\r\n"
_REQUEST_LINE = re.compile(rb"([A-Z_]+) SPAMC/(1\.[0-9]+)\r?\n")
_HEADER_LINE = re.compile(rb"([A-Za-z][\w-]*):[ \t]*(.*?)[ \t\r]*\n")
_FIELD = rb"(?im)^((?:%b)[!-9;-~]*+)[ \t]*+:(.*+(?>\n[ \t].*+)*+)\n?"
# Where the header ends for procmail and Sieve, by the file's kind of line end.
_HEAD_ENDS = {b"\n": re.compile(rb"(?m)^\n"), b"\r\n": re.compile(rb"(?m)^\r?\n")}
_COPY_BYTES = 1 << 20


class Refusal(Exception):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        plain = re.sub(r"[^ -~]", "?", text[:200])
        self.reply = f"SPAMD/1.0 {code} {plain}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: str
    headers: dict[str, str]  # by lower-case name

    @property
    def user(self) -> str:
        return self.headers.get("user", "")

    @property
    def recipients(self) -> list[str]:
        """Exim's $recipients has them all, with a comma and a space between."""
        return self.user.split(", ") if self.user else []

    def add_header(self, line: bytes) -> None:
        if not (match := _HEADER_LINE.fullmatch(line)):
            raise Refusal(os.EX_PROTOCOL, "Bad header line")
        self.headers[match[1].decode().lower()] = match[2].decode(errors="replace")

    def length(self) -> int | None:
        """None if the message runs to the end of the stream."""
        text = self.headers.get("content-length")
        if text is not None and not re.fullmatch(r"[0-9]{1,18}", text):
            raise Refusal(os.EX_PROTOCOL, "Bad header line: Content-length is not a number")
        check_size(int(text or 0))
        return None if text is None else int(text)

    def is_compressed(self) -> bool:
        if self.headers.get("compress", "zlib").lower() != "zlib":
            raise Refusal(os.EX_PROTOCOL, "Bad header line: only zlib compression is supported")
        return "compress" in self.headers

    def lesson(self) -> Verb:
        """What a TELL asks of the local store. We report to no remote one."""
        setting, removing = (
            "local" in self.headers.get(key, "").lower() for key in ("set", "remove")
        )
        message_class = self.headers.get("message-class", "").lower()
        if removing and not setting:
            return "forget"
        if setting and not removing and message_class in ("spam", "ham"):
            return "spam" if message_class == "spam" else "ham"
        raise Refusal(os.EX_USAGE, "TELL needs Set: local with a Message-class, or Remove: local")


def start_request(line: bytes) -> Request:
    match = _REQUEST_LINE.fullmatch(line)
    if not match or match[1].decode() not in (*SCORING_VERBS, "PING", "SKIP", "TELL"):
        raise Refusal(os.EX_PROTOCOL, "Bad header line: expected a verb and SPAMC/1.x")
    return Request(match[1].decode(), match[2].decode(), {})


def check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise Refusal(os.EX_DATAERR, f"Message larger than {MAX_MESSAGE_BYTES >> 20} MiB")


def told(verb: Verb, changed: bool) -> bytes:
    """Without DidSet or DidRemove, spamc says that the message was learnt already."""
    did = "DidRemove: local\r\n" if verb == "forget" else "DidSet: local\r\n"
    return f"{_OK}{did if changed else ''}\r\n".encode()


def reply_head(request: Request, result: ScanResult, tag_score: float, length: int) -> bytes:
    """A message with no verdict to show is answered as ham of no points: clients need a number."""
    if verdict := result.shown_verdict:
        spam = f"{verdict.spam} ; {marks.shown_score(verdict)} / {verdict.required:.1f}"
    else:
        spam = f"False ; 0.0 / {tag_score:.1f}"
    # Exim, at version 1.2, wants Spam first and takes all that follows for the report.
    is_sized = request.verb in REWRITING_VERBS or (
        request.verb != "CHECK" and request.version not in ("1.0", "1.1", "1.2")
    )
    size = f"Content-length: {length}\r\n" if is_sized else ""
    return f"{_OK}Spam: {spam}\r\n{size}\r\n".encode()


def reply_text(verb: str, result: ScanResult) -> bytes:
    """The body for the verbs that do not return the message."""
    verdict = result.shown_verdict
    if verb == "SYMBOLS":
        return ",".join(verdict.tests if verdict else ()).encode()
    if verb == "CHECK" or (verb == "REPORT_IFSPAM" and not (verdict and verdict.spam)):
        return b""
    if result.observing:
        return b"spamfilterd is only observing.\n"
    if not verdict or not result.assessment:
        return b"spamfilterd gave no verdict.\n"
    return (
        f"spamfilterd {__version__}, model {result.assessment.model_id}:"
        f" {marks.shown_score(verdict)} points, {verdict.required:.1f} required\n"
        f"action={verdict.action} tests={','.join(verdict.tests) or 'none'}"
        f" limits={','.join(result.limits) or 'none'}\n"
    ).encode()


def rewrite_head(
    raw: Buffer,
    result: ScanResult,
    suspect_names: Sequence[bytes],
    is_forged: Callable[[bytes, bytes], bool],
    write: Callable[[bytes], None],
) -> int:
    """Write the edited header and its closing blank line. Returns where the body starts.

    `is_forged` gets the lower-case name and the value of each field whose name starts as one of
    `suspect_names` does.
    An mbox `From ` line stays first, and the line ends stay the message's own.
    """
    start = message_start(raw)
    first_break = raw.find(b"\n", start)
    ending = b"\r\n" if first_break > 0 and raw[first_break - 1] == ord("\r") else b"\n"
    blank = _HEAD_ENDS[ending].search(raw, start)
    end = blank.end() if blank else len(raw)

    def copy(begin: int, stop: int) -> None:
        for offset in range(begin, stop, _COPY_BYTES):
            write(raw[offset : min(offset + _COPY_BYTES, stop)])

    def put(fields: Sequence[marks.Field]) -> None:
        text = "".join(f"{name}: {value}\n" for name, value in fields)
        write(text.encode().replace(b"\n", ending))

    copy(0, start)
    put(result.fields)
    subjects, seen = dict(result.subjects), 0
    pattern = re.compile(_FIELD % b"|".join([b"subject", *suspect_names]))
    for field in () if result.observing else pattern.finditer(raw, start, end):
        name = field[1].lower()
        seen += name == b"subject"
        is_replaced = name == b"subject" and seen in subjects
        if is_replaced or is_forged(name, field[2]):
            copy(start, field.start())
            put([("Subject", subjects[seen])] if is_replaced else [])
            start = field.end()
    copy(start, end)
    return end
