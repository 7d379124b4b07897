"""Untrusted text made fit to show."""


def printable(text: str) -> str:
    """`text` on one line, with control and direction characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
