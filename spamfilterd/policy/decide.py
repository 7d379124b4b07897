"""An assessment, an envelope and the settings make a verdict. docs/policy.md has the rules.

Building a Policy raises SpamfilterError for any mistake in the settings.
Deciding does no I/O, and is linear in the recipients.
"""

import math
import re
from typing import Literal, get_args

from msgspec import Struct

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.networks import Networks, is_loopback
from spamfilterd.engine.assessment import Assessment, Order
from spamfilterd.mail import addresses
from spamfilterd.mail.envelope import Envelope
from spamfilterd.policy.bands import Bands, RecipientBands
from spamfilterd.settings.load import Settings

Action = Literal["accept", "tag", "quarantine", "reject"]

_HARSHNESS = get_args(Action)

LOCAL = "local"
_ROLE_ADDRESS = re.compile(r"(?:postmaster|abuse)(?:[+@]|$)")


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
        self.tell_clients = Networks(settings.spamd_tell_clients, "spamd_tell_clients")
        self._relays = Networks(settings.trusted_relays, "trusted_relays")
        self._outbound_networks = Networks(settings.outbound_networks, "outbound_networks")
        if not 0 < settings.outbound_score < math.inf:
            raise SpamfilterError("outbound_score must be a number above 0")

    def skip_reason(self, envelope: Envelope) -> str:
        """Why this message is not scored, or "" if it is."""
        if is_local_submission(envelope):
            return LOCAL
        if self.is_outbound(envelope):
            if self.settings.outbound_action != "skip":
                return ""
            return "authenticated" if envelope.user else "outbound_networks"
        everyone = self.bands.overrides and envelope.recipients
        if everyone and all(self.bands.of(name).exempt for name in envelope.recipients):
            return "exempt"
        return ""

    def decide(self, assessment: Assessment, envelope: Envelope) -> Verdict:
        score = assessment.score
        firm_score = -math.inf if assessment.is_stand_in else assessment.firm_score
        if self.is_outbound(envelope):
            return self._decide_outbound(assessment, firm_score, envelope)

        required, rule = self.tag_score(envelope), assessment.rule
        order = assessment.order
        if order and order.action == "accept":
            return Verdict(score, required, False, "accept", f"rule:{order.rule}", assessment.tests)
        if rule.startswith("allow:") and not order:
            return Verdict(score, required, False, "accept", rule, assessment.tests)
        if score < required:
            return Verdict(score, required, False, "accept", rule, assessment.rules)
        action, reason = self._act_on_spam(score, firm_score, envelope)
        if assessment.is_wanted and action != "tag":
            action, reason = "tag", "wanted"
        if order:
            ordered, why = self._obey(order, score, envelope)
            if _HARSHNESS.index(ordered) >= _HARSHNESS.index(action):
                action, reason, rule = ordered, why, f"rule:{order.rule}"
            elif ordered != "tag":  # the quarantine must still know that a rule stopped it
                reason, rule = "score", f"rule:{order.rule}"
        if reason:
            rule += ",tag_only" if reason == "ungated" and assessment.is_stand_in else f",{reason}"
        return Verdict(score, required, True, action, rule, assessment.tests)

    def is_outbound(self, envelope: Envelope) -> bool:
        return bool(envelope.user) or envelope.client in self._outbound_networks

    def tag_score(self, envelope: Envelope) -> float:
        """The lowest among the recipients."""
        if not self.bands.overrides:
            return self.bands.default.tag
        scores = (
            bands.tag for bands in map(self.bands.of, envelope.recipients) if not bands.exempt
        )
        return min(scores, default=self.bands.default.tag)

    def _obey(self, order: Order, score: float, envelope: Envelope) -> tuple[Action, str]:
        """A rule does not go by the bands or by who wants the mail, but has the same safeguards."""
        if order.action == "tag":
            return "tag", "recipients_differ" if order.is_softened else ""
        return self._act_on_spam(score, score, envelope, order.action)

    def _act_on_spam(
        self, score: float, firm_score: float, envelope: Envelope, ordered: str = ""
    ) -> tuple[Action, str]:
        """The action, and why it is milder than the score alone would make it."""
        choices: set[tuple[Action, str]] = set()
        for recipient in envelope.recipients or [""]:
            bands = self.bands.of(recipient)
            if ordered:
                bands = _as_ordered(bands, ordered)
            action = _action(bands, firm_score)
            if action == _action(bands, score) == "tag":
                choices.add((action, ""))
            elif is_role_address(recipient):
                choices.add(("tag", "postmaster"))
            elif action == "reject" and (reason := self._cannot_reject(envelope.client)):
                choices.add((_action(bands._replace(reject=math.inf), firm_score), reason))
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

    def _decide_outbound(
        self, assessment: Assessment, firm_score: float, envelope: Envelope
    ) -> Verdict:
        required, wanted = self.settings.outbound_score, self.settings.outbound_action
        spam = assessment.score >= required or assessment.is_from_suspect
        action: Action = "accept"
        is_report = all(map(is_role_address, envelope.recipients))
        if (firm_score >= required or assessment.is_from_suspect) and not is_report:
            if wanted == "reject" and envelope.client not in self._relays:
                action = "reject"
            elif wanted in ("hold", "reject"):
                action = "quarantine"
        tests = assessment.tests if spam else ()
        rule = "suspect_account" if assessment.is_from_suspect else "outbound"
        return Verdict(assessment.score, required, spam, action, rule, tests, outbound=True)


def is_local_submission(envelope: Envelope) -> bool:
    """From sendmail(1), as re-injected mail is."""
    return envelope.port == 0 and is_loopback(envelope.client or "")


def is_role_address(recipient: str) -> bool:
    address = addresses.normalise(recipient)
    return _ROLE_ADDRESS.match(address) is not None and addresses.is_plain_address(address)


def _as_ordered(bands: Bands, action: str) -> Bands:
    """Bands that any score reaches. What cannot be rejected is held only where mail is held."""
    any_score, never = -math.inf, math.inf
    is_held = action == "quarantine" or bands.quarantine < never
    return bands._replace(
        tag=any_score,
        quarantine=any_score if is_held else never,
        reject=any_score if action == "reject" else never,
    )


def _action(bands: Bands, score: float) -> Action:
    """What one recipient wants done with a message that is spam to someone."""
    if bands.exempt or score < bands.tag:
        return "tag"
    if score >= bands.reject:
        return "reject"
    return "quarantine" if score >= bands.quarantine else "tag"
