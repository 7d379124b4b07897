"""Whether a trusted verifier keeps forged copies of its header from being believed.

Only OpenDKIM's settings can be read here; for any other verifier, this says what to make sure of.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from spamfilterd.admin.doctor.advice import FORGERY_IS_BELIEVED, Finding, outside_verifiers
from spamfilterd.engine.engine import Engine

_OPTION = re.compile(r"(?m)^[ \t]*(\w+)[ \t]+([^#\n]*)")


def check_verifier(config: Path, engine: Engine, mta_name: str) -> Iterator[Finding]:
    if not (trusted := outside_verifiers(engine)):
        return
    try:
        text = config.read_text(errors="replace")
    except OSError as error:
        yield _unchecked(trusted, f"cannot read {config} ({error.strerror})")
        return
    options = {name.lower(): value.strip() for name, value in _OPTION.findall(text)}

    def fix(line: str) -> str:
        return f"put `{line}` in {config}, and restart OpenDKIM"

    if "v" not in options.get("mode", "v"):
        yield Finding(f"OpenDKIM only signs, {FORGERY_IS_BELIEVED}", fix("Mode sv"))
    if _is_true(options.get("keepauthresults", "")):
        yield Finding(
            f"OpenDKIM keeps old results, {FORGERY_IS_BELIEVED}", fix("KeepAuthResults no")
        )
    if not _is_true(options.get("removearall", "")):
        problem = f"OpenDKIM deletes only forged DKIM results, {FORGERY_IS_BELIEVED}"
        yield Finding(problem, fix("RemoveARAll yes"))
    if not _is_true(options.get("alwaysaddarheader", "")):
        # It keeps a field that it cannot parse, and only its own field on top outranks that.
        problem = f"OpenDKIM adds no result to unsigned mail, {FORGERY_IS_BELIEVED}"
        yield Finding(problem, fix("AlwaysAddARHeader yes"))
    name = options.get("authservid", mta_name)
    name = (os.uname().nodename if name == "HOSTNAME" else name).lower()
    if name and name not in trusted:
        yield Finding(
            f"OpenDKIM calls itself {name}, which is not in trusted_verifiers",
            f'set trusted_verifiers = ["{name}"]',
            is_fault=False,
        )
    removed = options.get("removearfrom", name).lower().replace(",", " ").split()
    if kept := trusted - set(removed):
        yield _unchecked(kept, "OpenDKIM is not known to do it (see its RemoveARFrom)")


def _unchecked(names: set[str], reason: str) -> Finding:
    return Finding(
        f"cannot confirm that forged Authentication-Results are deleted: {reason}",
        f"make sure that a milter ahead of spamfilterd deletes each incoming one that names "
        f"{' or '.join(sorted(names))}",
        is_fault=False,
    )


def _is_true(value: str) -> bool:
    return value[:1].lower() in ("t", "y", "1")
