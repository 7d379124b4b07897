"""Scoring a pasted message as `explain` would. It is kept only if it is taught."""

from flask import Blueprint, current_app, request

from spamfilterd.admin import labels, reasons
from spamfilterd.console.pages import actor, page, store, tell, telling_of_failure
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import read_message
from spamfilterd.model.evidence import strongest

EVIDENCE_SHOWN = 14

pages = Blueprint("trying", __name__)


@pages.route("/try", methods=["GET", "POST"])
def try_message() -> str:
    text, user = request.form.get("text", ""), request.form.get("user", "").strip()
    upload = request.files.get("file")
    raw = upload.read() if upload else text.encode(errors="replace")
    form = {"text": text, "user": user, "reasons": reasons}
    if not raw.strip():
        if request.method == "POST":
            tell("Paste a message, or choose a file", "problem")
        return page("try", **form, verdict=None)
    if (deed := request.form.get("do")) in ("spam", "ham"):
        with telling_of_failure():
            tell(labels.teach_one(store(), actor(), raw, spam=deed == "spam"))
    engine, message = _engine(), read_message(raw)
    engine.model.refresh()
    envelope, facts = Envelope(recipients=[user] if user else []), engine.site.stored_facts(message)
    verdict = engine.policy.decide(engine.assess(message, envelope, facts), envelope)
    evidence = engine.assess(message, envelope, facts, detailed=True).evidence
    shown = strongest(evidence, EVIDENCE_SHOWN)
    return page("try", **form, verdict=verdict, message=message, evidence=shown)


def _engine() -> Engine:
    """A reload starts the console again, so this one is never out of date."""
    if "engine" not in current_app.extensions:
        current_app.extensions["engine"] = Engine(store().settings)
    engine: Engine = current_app.extensions["engine"]
    return engine
