"""Every bound on the work of reading one message. docs/limits.md lists them for users."""

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 1 << 20  # of the message and all its parts together
MAX_HEADERS = 10_000
MAX_FIELD_BYTES = 4096  # of one field's value, where it is decoded for the model
MAX_PARTS = 2000
MAX_FALSE_BOUNDARIES = 100_000  # boundary text that turns out to be content
MAX_DEPTH = 40
MAX_HTML_TOKENS = 100_000  # tags, comments and runs of text
MAX_STYLE_CHARS = 1 << 20  # style sheets, and style and class attributes, together
MAX_STYLE_RULES = 20_000  # selectors, and their matches with elements
MAX_LINKS = 200  # distinct hosts

LIMIT_NAMES = ("size", "headers", "parts", "depth", "html", "style")
# Honest mail can be large, but it is never built like this.
STRUCTURAL_LIMITS = frozenset({"headers", "parts", "depth", "html"})
