"""From a message, its envelope and its facts to an Assessment, for every front end and command.

Building reads the lists and the model, and raises SpamfilterError for a mistake in either or in
the settings. Assessing asks no network and no store.
"""

from collections.abc import Sequence

import msgspec

from spamfilterd.checks.facts import Facts
from spamfilterd.checks.lists import Listing, Lists
from spamfilterd.checks.recipient_lists import RecipientLists
from spamfilterd.checks.rules.matching import Hit, Rules
from spamfilterd.checks.rules.values import Mail
from spamfilterd.checks.sender_checks import SenderChecks
from spamfilterd.checks.site import Site
from spamfilterd.engine.assessment import Assessment
from spamfilterd.engine.content import assess_content
from spamfilterd.engine.correspondents import relation
from spamfilterd.engine.recall import Recall
from spamfilterd.engine.ruling import with_action, with_points
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message
from spamfilterd.mail.threads import account_of
from spamfilterd.model.correspondence import LiveOutbound
from spamfilterd.model.evidence import Evidence
from spamfilterd.model.live import LiveModel
from spamfilterd.policy.decide import Policy
from spamfilterd.settings.load import Settings

LIST_POINTS = 100.0


class Engine:
    """Everything that the settings name, read and checked. A reload makes a new one."""

    def __init__(
        self, settings: Settings, model: LiveModel | None = None, lists: Lists | None = None
    ) -> None:
        self.settings = settings
        self.site = Site(settings)
        self.sender_checks = SenderChecks(settings)
        self.lists = lists or Lists(settings)
        self.rules = Rules(settings.rules)
        self.policy = Policy(settings)
        self.model = model or LiveModel(settings)
        self._recipient_lists = RecipientLists(settings)
        self._recall = Recall(settings)
        self._outbound = LiveOutbound(settings.state_dir)

    def assess(
        self, message: Message, envelope: Envelope, facts: Facts, detailed: bool = False
    ) -> Assessment:
        """With `detailed`, the text's share is split by word. The score is the same."""
        if not self.rules or message.gtube or self.policy.is_outbound(envelope):
            return self._weigh(message, envelope, facts, (), detailed)
        hits = self.rules.match(Mail(message, envelope, facts))
        assessment = self._weigh(message, envelope, facts, hits, detailed)
        return with_action(assessment, hits, self.policy.tag_score(envelope))

    def _weigh(
        self,
        message: Message,
        envelope: Envelope,
        facts: Facts,
        hits: Sequence[Hit],
        detailed: bool,
    ) -> Assessment:
        """All the evidence, but for a rule's action, which has the last word."""
        active = self.model.current()
        is_outbound, is_wanted = self.policy.is_outbound(envelope), False
        if not (message.gtube or is_outbound):
            general = None if self.lists.is_empty else self.lists.match(message, envelope, facts)
            listing, is_wanted = self._recipient_lists.match(message, envelope, facts, general)
            if listing:
                listed = self._listed(listing, envelope, active.base.id)
                return msgspec.structs.replace(listed, is_wanted=is_wanted)

        signs = self.site.signs(message, facts, envelope.recipients)
        assessment = assess_content(active.base, active.correction, message, signs, detailed)
        if facts.blocklists and not message.gtube:
            assessment.evidence.extend(self._blocklist_evidence(facts))
        if not (message.gtube or is_outbound):
            related = relation(self._outbound.known(), message, envelope, facts)
            is_wanted |= related.is_wanted
            if related.evidence:
                assessment.evidence.append(related.evidence)
        if hits:
            assessment = with_points(assessment, hits)
        users = () if is_outbound else envelope.recipients
        threshold = self.policy.tag_score(envelope)
        assessment = self._recall.applied(assessment, active, message, facts, users, threshold)
        return msgspec.structs.replace(
            assessment,
            is_stand_in=assessment.is_stand_in or active.tag_only,
            is_wanted=assessment.is_wanted or is_wanted,
            is_from_suspect=is_outbound and self._outbound.is_suspect(account_of(envelope)),
        )

    def assess_stored(self, message: Message, detailed: bool = False) -> Assessment:
        """For mail from a file, whose facts are those that were recorded in it."""
        return self.assess(message, Envelope(), self.site.stored_facts(message), detailed)

    def _blocklist_evidence(self, facts: Facts) -> list[Evidence]:
        """A zone that has left the settings since the message arrived no longer counts."""
        return [
            Evidence("list", f"listed by {name}", blocklist.points, blocklist.test)
            for name, blocklist in self.sender_checks.blocklists.items()
            if name in facts.blocklists
        ]

    def _listed(self, listing: Listing, envelope: Envelope, model_id: str) -> Assessment:
        """A list sets the score outright, for filters that read the number or the stars."""
        if listing.blocked:
            points = max(LIST_POINTS, self.policy.tag_score(envelope))
            piece = Evidence("list", f"{listing.entry} is blocked", points, "BLOCKLIST")
        else:
            piece = Evidence("list", f"{listing.entry} is allowed", -LIST_POINTS, "ALLOWLIST")
        return Assessment(
            [piece], model_id, f"{'block' if listing.blocked else 'allow'}:{listing.entry}"
        )
