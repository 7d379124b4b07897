"""WHEN on the command line: an age or a local time."""

import re
import time
from datetime import datetime

import click

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def moment(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except ValueError:
        raise click.BadParameter(
            "give an age, as 30m, 2h or 7d, or a time, as 2031-05-17 14:30"
        ) from None
