"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings, load_settings

Command = TypeVar("Command", bound=Callable[..., Any])
FLAGS = "spamfilterd.flags"


def _remember(context: click.Context, option: click.Parameter, value: Path | None) -> None:
    if value is not None:
        context.meta.setdefault(FLAGS, {})[option.name] = value


def _setting(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(
        name,
        type=click.Path(path_type=Path, readable=False),
        metavar=metavar,
        help=text,
        callback=_remember,
        expose_value=False,
    )


def settings_options(command: Command) -> Command:
    """Accept --config and --state-dir. On a group, they hold for the commands beneath it."""
    command = _setting("--state-dir", "DIR", "The daemon's state directory.")(command)
    return _setting("--config", "FILE", "The settings file.")(command)


def model_option(command: Command) -> Command:
    """Accept --model, which `with_settings` passes on as `settings.model`."""
    text = "A model file. Default: the store's active model, else the starter model."
    return _setting("--model", "FILE", text)(command)


def user_option(metavar: str, text: str) -> Callable[[Command], Command]:
    """Accept --user. An empty one is refused, or an unset shell variable would mean everybody."""

    def checked(_context: click.Context, _option: click.Parameter, user: str | None) -> str | None:
        if user is not None and not user.strip():
            raise SpamfilterError("--user is empty: name a user, or leave it out")
        return user

    return click.option("--user", metavar=metavar, callback=checked, help=text)


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Accept --config and --state-dir, and call the command with the keyword `settings`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> Any:
        flags = click.get_current_context().meta.get(FLAGS, {})
        return command(settings=load_settings(**flags), **arguments)

    return settings_options(run)


def with_trusted_verifiers(command: Callable[..., Any]) -> Callable[..., Any]:
    """Accept --trust-verifier, and add its names to the settings. Goes beneath `with_settings`."""

    @click.option(
        "--trust-verifier",
        multiple=True,
        metavar="NAME",
        help="Believe this mail's Authentication-Results under NAME, as if it were in "
        "trusted_verifiers. Repeatable.",
    )
    @functools.wraps(command)
    def run(settings: Settings, trust_verifier: tuple[str, ...], **arguments: Any) -> Any:
        names = (*settings.trusted_verifiers, *trust_verifier)
        return command(msgspec.structs.replace(settings, trusted_verifiers=names), **arguments)

    return run
