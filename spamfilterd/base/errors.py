"""The error that users are meant to see."""


class SpamfilterError(Exception):
    """A fault in the user's input or set-up. Its text is one line that names the cause."""
