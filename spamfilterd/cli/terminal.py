"""Output that is safe for a terminal: text from mail or file names cannot steer it."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

from spamfilterd.base.text import printable as printable

Item = TypeVar("Item")
_CLEAR_LINE = "\r\x1b[K"


def note(text: str) -> None:
    """Tell the user something on standard error."""
    click.echo(_CLEAR_LINE * sys.stderr.isatty() + printable(text), err=True)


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


def say(text: str = "") -> None:
    """Print one line of a result on standard output."""
    click.echo(printable(text))


def with_progress(items: Iterable[Item], doing: str) -> Iterator[Item]:
    """Count messages on standard error: in place on a terminal, a line now and then in a log."""
    on_terminal = sys.stderr.isatty()
    interval = 0.2 if on_terminal else 5.0
    began = time.monotonic()
    due = began + interval
    try:
        for count, item in enumerate(items, 1):
            if (now := time.monotonic()) >= due:
                due = now + interval
                line = f"{doing}: {count:,} messages, {count / (now - began):,.0f} a second"
                click.echo(
                    f"{_CLEAR_LINE}{line}" if on_terminal else line, err=True, nl=not on_terminal
                )
            yield item
    finally:
        if on_terminal:
            click.echo(_CLEAR_LINE, err=True, nl=False)
