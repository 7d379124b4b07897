"""Whether held mail can be released. The probe stops after RCPT, so no message ever exists."""

from collections.abc import Iterator

from spamfilterd.admin.access import open_store
from spamfilterd.admin.actors import this_admin
from spamfilterd.admin.doctor.advice import MANUAL, Finding
from spamfilterd.admin.quarantine import copies
from spamfilterd.admin.quarantine.route import RecipientRefused, Refused, Submission, route_for
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings
from spamfilterd.settings.schema import OFF
from spamfilterd.store.database import store_exists
from spamfilterd.store.quarantine import UNCONFIRMED

_FIX = f"start the MTA, or set release_smtp to one that takes our mail: see {MANUAL}/quarantine.md"


def check_release(settings: Settings, mta: str) -> tuple[str, list[Finding]]:
    """What was found to work, and the findings. `mta` is where it takes outside mail, if known."""
    newest, unconfirmed = [], 0
    try:
        if store_exists(settings):
            with open_store(settings, lambda _: None) as store:
                newest = copies.listed(store, this_admin(), limit=1)
                unconfirmed = copies.counts(store, this_admin())[UNCONFIRMED]
    except SpamfilterError as error:
        problem = f"cannot look at the quarantine: {error}"
        return "", [Finding(problem, "see `spamfilter status`", False)] * _may_hold(settings)
    findings = list(_advice(settings, unconfirmed))
    mta = newest[0].details.mta if newest else mta
    if not (newest or (_may_hold(settings) and (mta or settings.release_smtp))):
        return "", findings
    address = route_for(settings, mta)
    try:
        with Submission(address) as submission:
            if newest:
                submission.begin(newest[0].details.envelope.sender, newest[0].recipient)
    except RecipientRefused as error:  # that user may have left
        findings.append(Finding(f"the newest held message cannot go: {error}", _FIX, False))
    except Refused as error:
        findings.append(Finding(f"held mail cannot be released: {error}", _FIX))
    return f"held mail can be released through {address}", findings


def _may_hold(settings: Settings) -> bool:
    scopes = [settings, *settings.recipients.values()]
    scores = {score for one in scopes for score in (one.quarantine_score, one.reject_score)}  # type: ignore[attr-defined]
    has_rule = any(str(rule.action).lower() in ("quarantine", "reject") for rule in settings.rules)
    return has_rule or bool(scores - {None, OFF})


def _advice(settings: Settings, unconfirmed: int) -> Iterator[Finding]:
    if unconfirmed:
        yield Finding(
            f"releases that the MTA never confirmed: {unconfirmed}",
            "find them with `spamfilter quarantine list`; release --again any that did not arrive",
            is_fault=False,
        )
    if settings.digest_hour != OFF and settings.console != OFF and not settings.console_url:
        yield Finding(
            "digests carry no link to the console",
            'set console_url to where users reach it, such as "https://spam.example.org"',
            is_fault=False,
        )
