"""Policy decisions on a chosen score, with no model."""

from pathlib import Path

import msgspec

from spamfilterd.mail.message import read_message
from spamfilterd.model.live import Scored
from spamfilterd.policy.decide import Envelope, Policy
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import Override

PLAIN = b"From: ada@example.org\nSubject: Hello\n\nHello.\n"


def make_policy(recipients=None, **settings):
    overrides = msgspec.convert(recipients or {}, dict[str, Override])
    return Policy(Settings(state_dir=Path("/nonexistent"), recipients=overrides, **settings))


def envelope(*recipients, client="192.0.2.1", port=40000, user="", sender="bounce@example.org"):
    return Envelope(client, port, user, sender, list(recipients or ["user@example.test"]))


def decide(policy, points, *recipients, raw=PLAIN, gated=None, tag_only=False, **fields):
    scored = Scored(points, points if gated is None else gated, ("WORDS",), 0.0, "id", tag_only)
    return policy.decide(read_message(raw), scored, envelope(*recipients, **fields))
