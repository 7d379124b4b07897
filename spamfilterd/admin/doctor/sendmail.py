"""Faults in how Sendmail calls us, read from its generated sendmail.cf. Raises OSError."""

import contextlib
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from spamfilterd.admin.doctor.advice import FORGERY_IS_BELIEVED, Finding, outside_verifiers
from spamfilterd.admin.doctor.sockets import is_same_socket
from spamfilterd.engine.engine import Engine
from spamfilterd.settings.address import Address, parse_address

_FILTER = re.compile(r"(?m)^X([^\s,]+),(.*)")
_FIELD = re.compile(r"([A-Z])\w*=\s*([^\s,]*)")
_ORDER = re.compile(r"(?m)^O InputMailFilters=(.*)")
_REBUILD = "in sendmail.mc, then rebuild sendmail.cf and restart Sendmail"


def check_sendmail(config: Path, engine: Engine, ours: Address) -> Iterator[Finding]:
    text = config.read_text(errors="replace")
    filters = {name: dict(_FIELD.findall(fields)) for name, fields in _FILTER.findall(text)}
    order = " ".join(_ORDER.findall(text)).replace(",", " ").split()
    name = next((name for name in order if _is_ours(filters.get(name, {}), ours)), None)
    socket = str(ours) if ours.path else f"inet:{ours.port}@{ours.host}"
    line = f"INPUT_MAIL_FILTER(`spamfilterd', `S={socket}')"
    if name is None:
        yield Finding(f"{config} does not list our socket, {ours}", f"put {line} {_REBUILD}")
    elif (flag := filters[name].get("F")) and (flag == "R" or engine.settings.on_error == "accept"):
        yield Finding(
            f"while spamfilterd is down, F={flag} makes Sendmail refuse or defer mail",
            f"use {line} {_REBUILD}",
        )
    if name and order[0] == name and outside_verifiers(engine):
        yield Finding(
            f"no verifier runs before spamfilterd, {FORGERY_IS_BELIEVED}",
            f"empty trusted_verifiers, or put that INPUT_MAIL_FILTER above ours {_REBUILD}",
        )
    for folder in Path(ours.path).parents if ours.path else ():
        with contextlib.suppress(OSError):
            if folder.stat().st_mode & stat.S_IWOTH:
                yield Finding(
                    f"Sendmail refuses a socket below {folder}, which is world-writable",
                    'set socket = "unix:/run/spamfilterd/milter.sock"',
                )


def _is_ours(fields: dict[str, str], ours: Address) -> bool:
    socket = fields.get("S", "")
    try:
        return is_same_socket(
            parse_address(f"unix:{socket}" if socket[:1] == "/" else socket), ours
        )
    except ValueError:
        return False
