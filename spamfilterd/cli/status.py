"""`spamfilter status`. With the daemon running, it only asks and prints."""

import time
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from spamfilterd.base import control
from spamfilterd.cli.options import with_settings
from spamfilterd.cli.terminal import say
from spamfilterd.settings.load import Settings

Status = dict[str, Any]


@click.command(short_help="Show the model, what was learnt and what to do next.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_settings
def status(settings: Settings, as_json: bool) -> None:
    """Show the model in use, what has been learnt, the error rates and what to do next."""
    try:
        report = control.ask_learner(settings.state_dir, {"do": "status"})
    except control.NotRunning:
        report = _without_daemon(settings)
    if as_json:
        click.echo(msgspec.json.encode(report))
        return
    previous = ""
    for heading, text in _lines(report):
        say(f"{'' if heading == previous else heading + ':':8} {text}")
        previous = heading


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _without_daemon(settings: Settings) -> Status:
    from spamfilterd.admin.status import gather
    from spamfilterd.model.live import LiveModel
    from spamfilterd.store.database import Database, store_exists

    if not store_exists(settings):
        return gather(settings, None, LiveModel(settings), "", running=False)
    with Database.open(settings) as database:
        return gather(settings, database, LiveModel(settings), "", running=False)


def _error_rates(held: Status | None, source: str) -> str:
    if source == "starter":
        return "not measured: the starter has not seen your mail"
    if not held:
        return "not measured: too little mail was held out"
    flagged, missed = (
        f"{held[errors]:,} of {held[kind]:,} {kind} ({held[errors] / max(held[kind], 1):.2%})"
        for errors, kind in (("false_positives", "ham"), ("missed", "spam"))
    )
    return f"flagged {flagged} and missed {missed}, on mail held out in training"


def _lines(report: Status) -> Iterator[tuple[str, str]]:
    model, ledger, gate = report["model"], report["ledger"], report["gate"]
    yield "Daemon", f"{report['daemon']}, state directory {report['state_dir']}"
    yield "Store", report["store"] or "none yet"
    name = f"number {model.get('number', '?')}" if model["source"] == "store" else model["source"]
    flags = ", pinned" * model["pinned"] + ", ONLY TAGGING" * model["tag_only"]
    yield "Model", f"{model['id']} ({name}{flags}), {model['algorithm']}"
    fitted = f"{model['ham']:,} ham and {model['spam']:,} spam"
    yield "Model", f"fitted {local_time(model['created'])} to {fitted}"
    if ledger:
        yield "Ledger", f"{ledger['ham']:,} ham, {ledger['spam']:,} spam"
        recent = f"labels that act as corrections: {ledger['corrections']:,}"
        yield "Ledger", f"{recent}; waiting for the next refit: {ledger['untried']:,}"
    yield "Errors", _error_rates(model["held_out"], model["source"])
    if gate:
        yield "Gate", f"model {gate['model']} {'passed' if gate['passed'] else 'was refused'}"
        yield "Gate", gate["summary"]
    for host in report["hosts"]:
        contact = (
            f"last contact {host['last_contact_seconds']:.0f} s ago" + ", BEHIND" * host["behind"]
        )
        yield "Hosts", f"{host['name']} ({host['state_dir']}): model {host['model']}, {contact}"
    for suspect in report["suspect_accounts"]:
        since = local_time(suspect["since"])
        yield "Suspect", f"{suspect['account']} seems STOLEN since {since}: {suspect['reason']}"
    for line in report["next"] or ["Nothing."]:
        yield "Next", line
