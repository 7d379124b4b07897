"""Output that is safe for a terminal: text from mail or file names cannot steer it."""

import click


def printable(text: str) -> str:
    """`text` on one line, with control and direction characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def note(text: str) -> None:
    """Tell the user something on standard error."""
    click.echo(printable(text), err=True)


class Problems:
    """An `on_error` callback that names each unreadable input and counts them."""

    def __init__(self) -> None:
        self.count = 0

    def __call__(self, problem: str) -> None:
        self.count += 1
        note(f"Skipped {problem}")

    def exit_if_any(self) -> None:
        if self.count:
            raise click.exceptions.Exit(1)
