"""Every bound on the work of reading one message. docs/limits.md lists them for users.

The bounds are for the message as a whole, so cutting it into many parts gains a sender nothing.
They count work and not time, so a message is read the same way on any machine. The one exception
is MAX_STYLE_SECONDS.
"""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 1 << 20  # of the message and all its parts together
MAX_HEADERS = 10_000
MAX_FIELD_BYTES = 4096  # of one field's value, where it is decoded for the model
MAX_PARTS = 2000
MAX_FALSE_BOUNDARIES = 100_000  # boundary text that turns out to be content
MAX_SEARCHED_BYTES = 100 << 20  # for boundaries, which each level of nesting does anew
MAX_SECOND_READING_BYTES = 1 << 20  # of parts whose fields contradict each other
MAX_DEPTH = 40
MAX_REPAIRS = 100_000  # runs of base64, padded soft line breaks and uuencoded or flowed lines
MAX_SLOW_CHARSET_BYTES = 1 << 20  # UTF-7, UTF-16 and UTF-32, where a bad byte is costly
MAX_TREE_TAGS = 10_000  # repairing misnested tags takes quadratic time
MAX_TREE_CHARS = 2 << 20
MAX_SKIMMED_TAGS = 100_000  # those that are read without a tree
MAX_STYLE_STEPS = 60_000  # each is about a microsecond or two of work on styles
# What a selector costs inside the HTML library cannot be counted. This is CPU time, and some
# ten times what the largest honest pages take.
MAX_STYLE_SECONDS = 0.2
MAX_FILE_BYTES = 24 << 20  # of the attachments that are opened, as they are encoded
MAX_FILE_STEPS = 20_000  # entries, links, attributes and the like in those
MAX_INFLATED_BYTES = 4 << 20  # of PDFs' object streams
MAX_RTF_BYTES = 24_000  # compressed
MAX_FILE_NAMES = 2000
MAX_ALL_NAMES_BYTES = 100_000  # past this, only the end of each name is decoded
MAX_NAME_BYTES = 400  # of a file's name, or an attached message's Subject
MAX_LINKS = 200  # distinct hosts
MAX_URLS = 5000  # addresses that are parsed to find them

LIMIT_NAMES = ("size", "headers", "parts", "depth", "encoding", "html", "style", "files")
# Honest mail can be large, but it is never built like this.
STRUCTURAL_LIMITS = frozenset({"headers", "parts", "depth", "html"})


class Budget:
    """What one message has left of each bound. Whoever does the work counts it down."""

    header_bytes = MAX_HEADER_BYTES
    parts = MAX_PARTS
    false_boundaries = MAX_FALSE_BOUNDARIES
    searched_bytes = MAX_SEARCHED_BYTES
    second_reading_bytes = MAX_SECOND_READING_BYTES
    file_bytes = MAX_FILE_BYTES
    file_steps = MAX_FILE_STEPS
    inflated_bytes = MAX_INFLATED_BYTES
    name_bytes = MAX_ALL_NAMES_BYTES
    rtf_bytes = MAX_RTF_BYTES
    repairs = MAX_REPAIRS
    slow_charset_bytes = MAX_SLOW_CHARSET_BYTES
    tree_tags = MAX_TREE_TAGS
    tree_chars = MAX_TREE_CHARS
    skimmed_tags = MAX_SKIMMED_TAGS
    style_steps = MAX_STYLE_STEPS
    style_alarm = 0.0  # by the monotonic clock, which is far cheaper to ask than the CPU's
    _style_deadline = 0.0

    def __init__(self) -> None:
        self.passed: list[str] = []  # of LIMIT_NAMES

    def note_passed(self, limit: str) -> None:
        if limit not in self.passed:
            self.passed.append(limit)

    def start_style_clock(self) -> None:
        if not self.style_alarm:
            self.style_alarm = time.monotonic() + MAX_STYLE_SECONDS
            self._style_deadline = time.thread_time() + MAX_STYLE_SECONDS

    def is_style_late(self) -> bool:
        return time.thread_time() > self._style_deadline

    def afford_file(self, size: int) -> bool:
        if size > self.file_bytes:
            self.note_passed("files")
            return False
        self.file_bytes -= size
        return True

    def afford_second_reading(self, size: int) -> bool:
        if size > self.second_reading_bytes:
            self.note_passed("encoding")
            return False
        self.second_reading_bytes -= size
        return True

    def each_step(self, items: Iterable[T]) -> Iterator[T]:
        """The items, for as long as there are steps left for files."""
        for item in items:
            self.file_steps -= 1
            if self.file_steps < 0:
                self.note_passed("files")
                return
            yield item

    def clip_name(self, name: bytes) -> bytes:
        self.name_bytes -= len(name)
        if self.name_bytes < 0:
            self.note_passed("files")
            return name[-40:]
        return name

    def clip_slow_text(self, data: bytes) -> bytes:
        """As much as may still be decoded of a text in one of the slow charsets."""
        if len(data) > self.slow_charset_bytes:
            self.note_passed("encoding")
            data = data[: self.slow_charset_bytes]
        self.slow_charset_bytes -= len(data)
        return data
