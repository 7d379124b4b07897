"""The engine and policy on a chosen score, in place of a model's."""

from pathlib import Path
from unittest.mock import patch

import msgspec

from spamfilterd.engine.assessment import Assessment
from spamfilterd.engine.content import assess_content
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.model.evidence import Evidence
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import Override

PLAIN = b"From: ada@example.org\nSubject: Hello\n\nHello.\n"


def make_engine(recipients=None, **settings):
    overrides = msgspec.convert(recipients or {}, dict[str, Override])
    return Engine(Settings(state_dir=Path("/nonexistent"), recipients=overrides, **settings))


def envelope(*recipients, client="192.0.2.1", port=40000, user="", sender="bounce@example.org"):
    return Envelope(client, port, user, sender, list(recipients or ["user@example.test"]))


def decide(engine, points, *recipients, raw=PLAIN, firm=None, stand_in=False, **fields):
    """The verdict if the content scored `points`, of which `firm` may hold or reject."""
    firm = points if firm is None else firm
    evidence = [
        Evidence("word", "", firm, "WORDS"),
        Evidence("correction", "", points - firm, tag_only=True),
    ]
    message, sent = read_message(raw), envelope(*recipients, **fields)

    def chosen(*arguments):
        if message.gtube:
            return assess_content(*arguments)
        return Assessment(evidence, "id", is_stand_in=stand_in)

    with patch("spamfilterd.engine.engine.assess_content", chosen):
        assessment = engine.assess(message, sent, engine.site.arriving_facts(message))
    return engine.policy.decide(assessment, sent)
