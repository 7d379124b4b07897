"""Settings from flags, then the environment, then the TOML file, then defaults.

Whatever is wrong raises SpamfilterError with one line that names the file and the key.
A relative path starts at the file's directory, or for a flag or variable at the working directory.
"""

import os
import re
from pathlib import Path
from typing import Any, get_args

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.address import parse_address, parse_dns_server
from spamfilterd.settings.environment import environment_settings
from spamfilterd.settings.learning import LearningSettings
from spamfilterd.settings.rules import RULE_KEYS, RuleSettings
from spamfilterd.settings.schema import OFF, Override, Settings

__all__ = ["Settings", "load_settings", "read_text"]

SYSTEM_CONFIG = Path("/etc/spamfilterd/spamfilterd.toml")
SYSTEM_STATE_DIR = Path("/var/lib/spamfilterd")
_KEYS = tuple(key for key in Settings.__struct_fields__ if key != "config")
# What other filters call them.
_RULE_KEYS_ELSEWHERE = {
    "body": "text",
    "filename": "attachment",
    "score": "points",
    "uri": "link",
    "url": "link",
}
_TEXT_FORMS = {
    "socket_mode": (r"0?[0-7]{3}", 'an octal mode such as "0660"'),
    "reject_contact": (r"[ -~]{0,200}", "at most 200 printable ASCII characters"),
    "subject_tag": (r"[ -~]{0,60}", "at most 60 printable ASCII characters"),
    "digest_from": (r"|(?a:[\w.+-]+@[\w.-]+)", 'an address such as "postmaster@example.org"'),
    "console_url": (
        r"|(?a:https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:/[\w~-]+)*/?)",
        'an address such as "https://spam.example.org"',
    ),
    "verifier_name": (
        r"|(?=.{1,253}$)[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*",
        'a name such as "spamfilterd.example.org"',
    ),
}


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Load the settings. A flag whose value is None was not given."""
    config = config or _environment_path("SPAMFILTERD_CONFIG")
    if config is None and os.path.exists(SYSTEM_CONFIG):
        config = SYSTEM_CONFIG
    settings = Settings(state_dir=_default_state_dir())
    if config is not None:
        config = config.absolute()
        settings = _overlay(settings, _read_table(config), config.parent, f"{config}: ")
    for name, key, value in environment_settings(_KEYS):
        settings = _overlay(settings, {key: value}, Path(), f"{name}: ")
    given = {key: value for key, value in flags.items() if value is not None}
    return msgspec.structs.replace(_overlay(settings, given, Path(), ""), config=config)


def read_text(path: Path) -> str:
    """Read a file that an admin wrote."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpamfilterError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SpamfilterError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def _environment_path(name: str) -> Path | None:
    return Path(value) if (value := os.environ.get(name)) else None


def _default_state_dir() -> Path:
    if os.geteuid() == 0 or os.access(SYSTEM_STATE_DIR, os.W_OK):
        return SYSTEM_STATE_DIR
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state_home, "spamfilterd").absolute()


def _read_table(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SpamfilterError(f"{path} is not valid TOML: {error}") from error


def _overlay(settings: Settings, values: dict[str, Any], base: Path, source: str) -> Settings:
    def to_path(_kind: type, value: Any) -> Path:
        if not isinstance(value, str | Path) or not value:
            raise ValueError("Expected a path")
        return Path(os.path.abspath(base / os.path.expanduser(value)))

    changes = {}
    try:
        _check_keys(values)
        for key, value in values.items():
            try:
                converted = msgspec.convert(value, Settings.__annotations__[key], dec_hook=to_path)
                changes[key] = _checked(key, converted, base)
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(_explain(key, str(error))) from error
    except ValueError as error:
        raise SpamfilterError(f"{source}{error}") from error
    return msgspec.structs.replace(settings, **changes)


def _explain(key: str, complaint: str) -> str:
    """msgspec's complaint, in the file's own terms."""
    complaint, _, inner = complaint.partition(" - at `$")
    place = key + inner.rstrip("`")
    if complaint.startswith("Invalid enum value"):
        choices = ", ".join(f'"{choice}"' for choice in get_args(Settings.__annotations__[key]))
        is_band = place.endswith(("_score", "_hour"))
        wanted = 'a number without quotes, or "off"' if is_band else f"one of {choices}"
        if key == "dns_blocklists":
            wanted = '"client", "links" or "both"'
        complaint = f"{complaint.removeprefix('Invalid enum value ')} is not {wanted}"
    elif key == "dns_blocklists" and complaint.startswith(
        ("Expected `object`", "Expected `array`")
    ):
        complaint += '; write [{ zone = "ZONE", points = 3.0 }]'
    return f"{place}: {complaint.replace(' | null', '')}"


def _checked(key: str, value: Any, base: Path) -> Any:
    if key in _TEXT_FORMS and not re.fullmatch(_TEXT_FORMS[key][0], value):
        raise ValueError(f"must be {_TEXT_FORMS[key][1]}")
    if key in ("spamd", "metrics", "console") and value.lower() == OFF:
        return OFF
    if key == "console_url":
        return value.rstrip("/")
    if key in ("socket", "spamd") or (key == "release_smtp" and value):
        return str(parse_address(value, base))
    if key == "dns_servers":
        return tuple(parse_dns_server(text).host_port for text in value)
    if key in ("metrics", "console"):
        address = parse_address(value)
        if address.path:
            raise ValueError('must be HOST:PORT or "off"')
        return address.host_port
    return value


def _check_keys(values: dict[str, Any]) -> None:
    _refuse_unknown(values, _KEYS, "")
    _refuse_unknown(values.get("learning"), LearningSettings.__struct_fields__, "learning")
    if isinstance(recipients := values.get("recipients"), dict):
        for name, table in recipients.items():
            _refuse_unknown(table, Override.__struct_fields__, f'recipients."{name}"')
    if "rules" in values:
        _check_rules(values["rules"])


def _check_rules(tables: Any) -> None:
    """One by one, so that a complaint can name the rule."""
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError("rules: begin each rule with the line [[rules]], in double brackets")
    for number, table in enumerate(tables, 1):
        rule = f"rule {table['name']!r}" if "name" in table else f"rule number {number}"
        try:
            _refuse_unknown(table, RULE_KEYS, "")
            msgspec.convert(table, RuleSettings)
        except (ValueError, msgspec.ValidationError) as error:
            complaint, _, key = str(error).replace(" | null", "").partition(" - at `$.")
            raise ValueError(": ".join(filter(None, (rule, key[:-1], complaint)))) from error


def _refuse_unknown(table: Any, known: tuple[str, ...], section: str) -> None:
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            place = f" in [{section}]" if section else ""
            raise ValueError(f"unknown key {key!r}{place}: {_suggest(key, table[key], known)}")


def _suggest(key: str, value: Any, known: tuple[str, ...]) -> str:
    import difflib

    if known == RULE_KEYS and key in _RULE_KEYS_ELSEWHERE:
        return f"did you mean {_RULE_KEYS_ELSEWHERE[key]!r}?"
    if key in _KEYS:
        return "it belongs at the top of the file, above the first [section]"
    if key in LearningSettings.__struct_fields__:
        return "it belongs under [learning]"
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"did you mean {close[0]!r}?"
    if isinstance(value, dict) and known == Override.__struct_fields__:
        return 'put the name in quotes, as in [recipients."example.org"]'
    return f"the keys are {', '.join(known)}"
