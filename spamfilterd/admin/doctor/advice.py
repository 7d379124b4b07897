"""Settings that are valid, but cannot do what the admin meant. For `check` and `doctor`."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from spamfilterd.checks.lists import UNVERIFIED
from spamfilterd.checks.networks import Networks
from spamfilterd.checks.rules.patterns import is_regex
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.domains import is_public_suffix
from spamfilterd.model.linear import REJECT_POINTS

MANUAL = "/usr/share/doc/spamfilterd/docs"
EXAMPLES_SHOWN = 3
SHORT_CHARS = 8  # co.uk and com.au are shorter
NO_FILE_NAMES = 'Lists judge senders: to stop files, write [[rules]] with attachment = ["*.iso"]'
_LIKE_A_REGEX = re.compile(r"^\^|^\.\*|\w\$$|\(\w+\|\w|\[\w-\w|\(\?i\)")
FORGERY_IS_BELIEVED = "so a forged Authentication-Results would be believed"


class Finding(NamedTuple):
    problem: str
    fix: str
    is_fault: bool = True  # else a warning


def advise(engine: Engine) -> Iterator[Finding]:
    settings, allow, block = engine.settings, engine.lists.allow, engine.lists.block
    verified = (key for key, is_unverified in allow.senders.items() if not is_unverified)
    if not settings.verify and not outside_verifiers(engine) and (names := _some(verified)):
        yield Finding(
            f"allow entries can never match, as no sender is verified: {names}",
            f"remove verify = false, or put the word {UNVERIFIED} after each entry",
        )
    if (own_name := engine.site.own_name) in engine.site.trusted_verifiers:
        yield Finding(
            f"{own_name} is our own name, so incoming results under it are removed, not trusted",
            "take it out of trusted_verifiers, or choose another verifier_name",
            is_fault=False,
        )
    twice = [*(allow.senders.keys() & block.senders.keys()), *allow.networks.shared(block.networks)]
    if names := _some(sorted(twice)):
        yield Finding(
            f"allow entries can never match, as they are blocked too: {names}",
            "remove each from one of the two lists",
        )
    yield from _wide_entries(engine)
    yield from _rule_advice(engine)
    outbound = Networks(settings.outbound_networks)
    for name, entries in (("allow", allow), ("block", block)):
        if names := _some(entries.networks.within(outbound)):
            yield Finding(
                f"{name} entries can never match, as they lie in outbound_networks: {names}",
                f"remove them from {name}",
            )
    lowest = min(
        bands.reject
        for bands in (engine.policy.bands.default, *engine.policy.bands.overrides.values())
    )
    if lowest < REJECT_POINTS:
        yield Finding(
            f"reject_score {lowest:g} may refuse wanted mail",
            f"set reject_score = {REJECT_POINTS:g}, and use quarantine_score below that",
            is_fault=False,
        )


def _wide_entries(engine: Engine) -> Iterator[Finding]:
    """Entries such as `*.com` and `*.iso`, which read like patterns and name a whole ending."""
    for name, entries in (("allow", engine.lists.allow), ("block", engine.lists.block)):
        # Only short entries are put to the Public Suffix List, as there may be millions.
        endings = [key for key in entries.senders if "." not in key or len(key) < SHORT_CHARS]
        real = [key for key in endings if "@" not in key and is_public_suffix(key)]
        if names := _some(f".{key}" for key in real):
            yield Finding(
                f"{name} entries match every sender whose domain ends in {names}, and no file name",
                f"if that is not meant, name whole domains. {NO_FILE_NAMES}",
                is_fault=False,
            )
        unknown = (key for key in endings if key.isalnum() and key not in real)
        if names := _some(f".{key}" for key in unknown):
            yield Finding(
                f"{name} entries match only senders whose domain ends in {names}, and no file name",
                f"remove them. {NO_FILE_NAMES}",
                is_fault=False,
            )


def _rule_advice(engine: Engine) -> Iterator[Finding]:
    like_regexes = (
        f"'{pattern}' in rule {rule.name}"
        for rule in engine.settings.rules
        for patterns in rule.patterns().values()
        for pattern in patterns
        if not is_regex(pattern) and _LIKE_A_REGEX.search(pattern)
    )
    if names := _some(like_regexes):
        yield Finding(
            f"these are read as wildcards, in which only * and ? are special: {names}",
            "put a regex between slashes",
            is_fault=False,
        )
    bare_endings = (
        f"'{pattern}' in rule {rule.name}"
        for rule in engine.settings.rules
        for pattern in rule.patterns().get("attachment", ())
        if pattern.isalnum()
    )
    if names := _some(bare_endings):
        yield Finding(
            f"these match only a file with that whole name: {names}",
            'write an ending as "*.exe"',
            is_fault=False,
        )


def outside_verifiers(engine: Engine) -> set[str]:
    """The names whose results are believed in arriving mail."""
    return engine.site.trusted_verifiers - {engine.site.own_name}


def _some(names: Iterable[str]) -> str:
    first = list(islice(names, EXAMPLES_SHOWN + 1))
    return ", ".join(first[:EXAMPLES_SHOWN]) + (" and more" if first[EXAMPLES_SHOWN:] else "")
