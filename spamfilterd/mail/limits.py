"""Every bound on the work of reading one message. docs/limits.md lists them for users.

The bounds are for the message as a whole, so cutting it into many parts gains a sender nothing.
They count work and not time, so a message is read the same way on any machine.
"""

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 1 << 20  # of the message and all its parts together
MAX_HEADERS = 10_000
MAX_FIELD_BYTES = 4096  # of one field's value, where it is decoded for the model
MAX_PARTS = 2000
MAX_FALSE_BOUNDARIES = 100_000  # boundary text that turns out to be content
MAX_DEPTH = 40
MAX_REPAIRS = 100_000  # runs of base64, padded soft line breaks and uuencoded lines
MAX_SLOW_CHARSET_BYTES = 1 << 20  # UTF-7, UTF-16 and UTF-32, where a bad byte is costly
MAX_TREE_TAGS = 10_000  # repairing misnested tags takes quadratic time
MAX_TREE_CHARS = 2 << 20
MAX_SKIMMED_TAGS = 100_000  # those that are read without a tree
MAX_STYLE_STEPS = 60_000  # each is about a microsecond or two of work on styles
MAX_LINKS = 200  # distinct hosts
MAX_URLS = 5000  # addresses that are parsed to find them

LIMIT_NAMES = ("size", "headers", "parts", "depth", "encoding", "html", "style")
# Honest mail can be large, but it is never built like this.
STRUCTURAL_LIMITS = frozenset({"headers", "parts", "depth", "html"})


class Budget:
    """What one message has left of each bound. Whoever does the work counts it down."""

    header_bytes = MAX_HEADER_BYTES
    parts = MAX_PARTS
    false_boundaries = MAX_FALSE_BOUNDARIES
    repairs = MAX_REPAIRS
    slow_charset_bytes = MAX_SLOW_CHARSET_BYTES
    tree_tags = MAX_TREE_TAGS
    tree_chars = MAX_TREE_CHARS
    skimmed_tags = MAX_SKIMMED_TAGS
    style_steps = MAX_STYLE_STEPS

    def __init__(self) -> None:
        self.passed: list[str] = []  # of LIMIT_NAMES

    def note_passed(self, limit: str) -> None:
        if limit not in self.passed:
            self.passed.append(limit)
