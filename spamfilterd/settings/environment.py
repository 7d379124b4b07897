"""Top-level settings from SPAMFILTERD_<KEY> variables, as containers are configured.

Text is taken as it stands, a list may be separated by commas, and anything else is written as in
the TOML file. An empty variable is not set. An unknown one raises SpamfilterError.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_origin

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.schema import Settings

PREFIX = "SPAMFILTERD_"
OTHER_VARIABLES = ("CONFIG", "IMAP_PASSWORD", "STORE_PASSWORD")  # read where they are needed
# Kubernetes gives every pod such variables for a service whose name starts with spamfilterd.
_SERVICE_LINK = re.compile(r"(?:.*_)?(?:SERVICE_HOST|SERVICE_PORT(?:_.*)?|PORT_\d+_TCP(?:_.*)?)")
_TEXT_TYPES = (str, str | None, Path, Path | None)


def environment_settings(keys: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    """Each variable's name, with its key and a value such as the file would give."""
    for name, text in sorted(os.environ.items()):
        rest = name.removeprefix(PREFIX)
        if rest == name or rest in OTHER_VARIABLES or not text.strip():
            continue
        if (key := rest.lower()) in keys:
            yield name, key, _value(Settings.__annotations__[key], text.strip())
        elif not _SERVICE_LINK.fullmatch(rest) and not text.startswith("tcp://"):
            raise SpamfilterError(f"unknown environment variable {name}: {_advice(rest, keys)}")


def _value(kind: Any, text: str) -> Any:
    import tomllib

    if kind in _TEXT_TYPES:
        return text
    if text.lower() in ("true", "false", "off"):
        text = text.lower()
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if get_origin(kind) is tuple and not isinstance(value, list):
        return [item.strip() for item in text.split(",") if item.strip()]
    return value


def _advice(rest: str, keys: Sequence[str]) -> str:
    import difflib

    if rest.startswith(("LEARNING_", "RECIPIENTS_")):
        return f'give a table whole, as in {PREFIX}LEARNING="{{ user_cap = 50 }}"'
    known = [*map(str.upper, keys), *OTHER_VARIABLES]
    if close := difflib.get_close_matches(rest.upper(), known, n=1):
        return f"did you mean {PREFIX}{close[0]}?"
    return f"{PREFIX} is followed by a key of the settings file, in capitals"
