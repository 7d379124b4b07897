"""Settings that are valid, but cannot do what the admin meant. For `check` and `doctor`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from spamfilterd.checks.lists import UNVERIFIED
from spamfilterd.checks.networks import Networks
from spamfilterd.engine.engine import Engine
from spamfilterd.model.linear import REJECT_POINTS

EXAMPLES_SHOWN = 3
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


def outside_verifiers(engine: Engine) -> set[str]:
    """The names whose results are believed in arriving mail."""
    return engine.site.trusted_verifiers - {engine.site.own_name}


def _some(names: Iterable[str]) -> str:
    first = list(islice(names, EXAMPLES_SHOWN + 1))
    return ", ".join(first[:EXAMPLES_SHOWN]) + (" and more" if first[EXAMPLES_SHOWN:] else "")
