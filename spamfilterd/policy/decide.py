"""A score, an envelope and the settings make a verdict. docs/policy.md gives the rules in words.

Building a Policy reads the list files and raises SpamfilterError for any mistake in the settings.
Deciding does no I/O, and is linear in the recipients.
"""

import math
import re
from typing import Literal, Protocol

from msgspec import Struct

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.lists import Lists
from spamfilterd.checks.networks import Networks, is_loopback
from spamfilterd.mail.message import Message
from spamfilterd.policy.bands import Bands, RecipientBands
from spamfilterd.settings.load import Settings

Action = Literal["accept", "tag", "quarantine", "reject"]

LIST_POINTS = 100.0
LOCAL = "local"
_ROLE_ADDRESS = re.compile(r'(?i)<?"?(?:postmaster|abuse)"?(?:[+@>]|$)')


class Scored(Protocol):
    @property
    def points(self) -> float: ...
    @property
    def gated_points(self) -> float: ...
    @property
    def tests(self) -> tuple[str, ...]: ...
    @property
    def tag_only(self) -> bool: ...


class Envelope(Struct):
    client: str | None = None  # None outside SMTP; "" if the MTA knows no address
    port: int = 0
    user: str = ""  # who authenticated
    sender: str = ""
    recipients: list[str] = []

    @property
    def is_local_submission(self) -> bool:
        """From sendmail(1), as re-injected mail is."""
        return self.port == 0 and is_loopback(self.client or "")


class Verdict(Struct):
    score: float
    required: float
    spam: bool
    action: Action
    rule: str  # what decided the action
    tests: tuple[str, ...] = ()
    outbound: bool = False  # never gets our headers


class Policy:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.bands = RecipientBands(settings)
        self.lists = Lists(settings)
        self.tell_clients = Networks(settings.spamd_tell_clients, "spamd_tell_clients")
        self._relays = Networks(settings.trusted_relays, "trusted_relays")
        self._outbound_networks = Networks(settings.outbound_networks, "outbound_networks")
        if not 0 < settings.outbound_score < math.inf:
            raise SpamfilterError("outbound_score must be a number above 0")

    def skip_reason(self, envelope: Envelope) -> str:
        """Why this message is not scored, or "" if it is."""
        if envelope.is_local_submission:
            return LOCAL
        if self._is_outbound(envelope):
            if self.settings.outbound_action != "skip":
                return ""
            return "authenticated" if envelope.user else "outbound_networks"
        everyone = self.bands.overrides and envelope.recipients
        if everyone and all(self.bands.of(name).exempt for name in envelope.recipients):
            return "exempt"
        return ""

    def decide(self, message: Message, scored: Scored, envelope: Envelope | None = None) -> Verdict:
        envelope = envelope or Envelope()
        if self._is_outbound(envelope):
            return self._decide_outbound(scored, envelope)
        score, tests, rule = scored.points, scored.tests, "gtube" if message.gtube else "score"
        gated = -math.inf if scored.tag_only else scored.gated_points
        required = self._lowest_tag_score(envelope)
        if not (self.lists.is_empty or message.gtube) and (
            listing := self.lists.match(message, envelope.client, envelope.sender)
        ):
            # The list sets the score too, for filters that read the number or the stars.
            if not listing.blocked:
                rule = f"allow:{listing.entry}"
                return Verdict(-LIST_POINTS, required, False, "accept", rule, ("ALLOWLIST",))
            score = gated = max(LIST_POINTS, required)
            tests, rule = ("BLOCKLIST",), f"block:{listing.entry}"
        if score < required:
            return Verdict(score, required, False, "accept", rule)
        action, reason = self._act_on_spam(score, gated, envelope)
        if reason:
            rule += ",tag_only" if reason == "ungated" and scored.tag_only else f",{reason}"
        return Verdict(score, required, True, action, rule, tests)

    def _is_outbound(self, envelope: Envelope) -> bool:
        return bool(envelope.user) or envelope.client in self._outbound_networks

    def _lowest_tag_score(self, envelope: Envelope) -> float:
        if not self.bands.overrides:
            return self.bands.default.tag
        scores = (
            bands.tag for bands in map(self.bands.of, envelope.recipients) if not bands.exempt
        )
        return min(scores, default=self.bands.default.tag)

    def _act_on_spam(self, score: float, gated: float, envelope: Envelope) -> tuple[Action, str]:
        """The action, and why it is milder than the score alone would make it."""
        choices: set[tuple[Action, str]] = set()
        for recipient in envelope.recipients or [""]:
            bands = self.bands.of(recipient)
            action = _action(bands, gated)
            if action == _action(bands, score) == "tag":
                choices.add((action, ""))
            elif _ROLE_ADDRESS.match(recipient):
                choices.add(("tag", "postmaster"))
            elif action == "reject" and (reason := self._cannot_reject(envelope.client)):
                choices.add((_action(bands._replace(reject=math.inf), gated), reason))
            else:
                choices.add((action, "" if action == _action(bands, score) else "ungated"))
        if len({action for action, _ in choices}) > 1:
            return "tag", "recipients_differ"
        return max(choices)

    def _cannot_reject(self, client: str | None) -> str:
        """A client that has accepted the message already would bounce it to a forged sender."""
        if client is not None and (not client or is_loopback(client)):
            return "loopback"
        return "trusted_relay" if client in self._relays else ""

    def _decide_outbound(self, scored: Scored, envelope: Envelope) -> Verdict:
        required, wanted = self.settings.outbound_score, self.settings.outbound_action
        spam = scored.points >= required
        action: Action = "accept"
        is_report = all(map(_ROLE_ADDRESS.match, envelope.recipients))
        if scored.gated_points >= required and not scored.tag_only and not is_report:
            if wanted == "reject" and envelope.client not in self._relays:
                action = "reject"
            elif wanted in ("hold", "reject"):
                action = "quarantine"
        tests = scored.tests if spam else ()
        return Verdict(scored.points, required, spam, action, "outbound", tests, outbound=True)


def _action(bands: Bands, score: float) -> Action:
    """What one recipient wants done with a message that is spam to someone."""
    if bands.exempt or score < bands.tag:
        return "tag"
    if score >= bands.reject:
        return "reject"
    return "quarantine" if score >= bands.quarantine else "tag"
