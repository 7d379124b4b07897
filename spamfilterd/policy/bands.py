"""The scores at which mail is tagged, held and rejected, for each recipient.

Building raises SpamfilterError for scores that contradict each other.
"""

import math
from typing import NamedTuple

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mail import addresses
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import Override


class Bands(NamedTuple):
    tag: float = math.inf
    quarantine: float = math.inf
    reject: float = math.inf
    exempt: bool = False


class RecipientBands:
    def __init__(self, settings: Settings) -> None:
        top = Override(
            tag_score=settings.tag_score,
            quarantine_score=settings.quarantine_score,
            reject_score=settings.reject_score,
        )
        self.default = _narrowed(Bands(), top, "")
        self.overrides: dict[str, Bands] = {}
        given: dict[str, Override] = {}
        for name, override in settings.recipients.items():
            try:
                key = addresses.table_key(name)
            except ValueError as error:
                raise SpamfilterError(f"recipients: {error}") from None
            if given.setdefault(key, override) is not override:
                raise SpamfilterError(f"recipients: {key} is given twice")
        for key in sorted(given, key=len):  # each after the wider scopes that it inherits from
            self.overrides[key] = _narrowed(
                self._narrowest(key), given[key], f'recipients."{key}": '
            )

    def of(self, recipient: str) -> Bands:
        if not self.overrides:
            return self.default
        address = addresses.normalise(recipient)
        if addresses.is_plain_address(address):
            return self._narrowest(address)
        # An MTA may deliver `user%b.example@a.example` to someone else, so it earns no leniency.
        bands = (self._narrowest(addresses.domain_of(address)), self.default)
        return min(bands, key=lambda one: one.tag)._replace(exempt=False)

    def _narrowest(self, address: str) -> Bands:
        keys = addresses.lookup_keys(address)
        return next((self.overrides[key] for key in keys if key in self.overrides), self.default)


def _narrowed(wider: Bands, override: Override, place: str) -> Bands:
    exempt = wider.exempt if override.exempt is None else override.exempt
    tag = wider.tag if override.tag_score is None else override.tag_score
    if not math.isfinite(tag):
        raise SpamfilterError(f"{place}tag_score must be a number")
    scores = []
    for name, given, inherited in (
        ("quarantine_score", override.quarantine_score, wider.quarantine),
        ("reject_score", override.reject_score, wider.reject),
    ):
        if given is None or given == "off":
            scores.append(math.inf if given else inherited)
        elif given >= tag:
            scores.append(given)
        else:
            raise SpamfilterError(
                f"{place}{name} ({given:g}) is below tag_score ({tag:g}), so it would stop mail "
                'that is not spam: raise it, or set it to "off"'
            )
    return Bands(tag, scores[0], scores[1], exempt)
