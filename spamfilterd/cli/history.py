"""`spamfilter history`: find a message, and see why it was judged as it was."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from spamfilterd.admin import reasons
from spamfilterd.base import control
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.moments import moment
from spamfilterd.cli.options import with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.learning.history_entry import MAX_PAGE, Answer, Entry, Query, Request
from spamfilterd.settings.load import Settings

USUAL_LIMIT = 50
_ACTIONS = ("accept", "tag", "quarantine", "reject", "tempfail")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per message.")
@click.option("--from", "sender", default="", metavar="TEXT", help="In From or the envelope.")
@click.option("--to", "recipient", default="", metavar="TEXT", help="In a recipient's address.")
@click.option("--subject", default="", metavar="TEXT", help="In the Subject.")
@click.option("--since", metavar="WHEN", callback=moment, help="An age, as 2h or 7d, or a time.")
@click.option("--until", metavar="WHEN", callback=moment, help="Likewise.")
@click.option("--action", type=click.Choice(_ACTIONS), help="What was done with the message.")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"At most N messages, or all for 0. Default: {USUAL_LIMIT}, and all with --json.",
)
@click.argument("id", required=False)
@with_settings
def history(
    settings: Settings, as_json: bool, limit: int | None, id: str | None, **wanted: Any
) -> None:
    """List the messages that the daemon has seen, newest first.

    With an ID from this list, or the MTA's queue id, say why that message was judged as it was.
    """
    # Bytes that are not text in this locale could not be sent, and are in no entry.
    given = {key: _as_text(value) for key, value in wanted.items() if value is not None}
    if limit is None:
        limit = 0 if as_json else USUAL_LIMIT
    request, count = Request(Query(**given), id and _as_text(id.strip())), 0
    while True:
        room = min(limit - count, MAX_PAGE) if limit else MAX_PAGE
        page = _ask(settings, msgspec.structs.replace(request, limit=room))
        for entry in page.entries:
            if as_json:
                click.echo(msgspec.json.encode(json_fields(entry)))
            else:
                for line in [summary_line(entry)] if id is None else _explanation(entry):
                    say(line)
        count += len(page.entries)
        if not page.next or count == limit:
            break
        request = msgspec.structs.replace(request, before=page.next)
    if page.next:
        note(f"These are the newest {limit}. Narrow the search, or raise --limit.")
    if not count:
        absence = "No message fits." if id is None else f"the history has no message {id}"
        if not page.is_kept:
            absence = "No history is kept, since history_days is 0."
        if id is not None:
            raise SpamfilterError(absence)
        note(absence)


def _as_text(value: Any) -> Any:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _ask(settings: Settings, request: Request) -> Answer:
    """Ask the daemon if it runs, since loading the store's libraries takes longer than a search."""
    try:
        payload = msgspec.msgpack.encode(request)
        reply = control.ask_learner(settings.state_dir, {"do": "search"}, payload)
        return msgspec.convert(reply, Answer)
    except control.NotRunning:
        from spamfilterd.admin.access import open_store
        from spamfilterd.admin.history import answer

        with open_store(settings, lambda _: None) as store:
            return answer(store, request)


def summary_line(entry: Entry) -> str:
    score = "-" if entry.score is None else f"{entry.score:z.1f}"
    recipients = entry.recipients[0] if entry.recipients else "-"
    if len(entry.recipients) > 1:
        recipients += f" +{len(entry.recipients) - 1}"
    return (
        f"{entry.id}  {local_time(entry.time)}  {entry.action:10} {score:>6}  "
        f"{entry.author or entry.sender or '<>'} -> {recipients}  {entry.subject[:100]}"
    ).rstrip()


def json_fields(entry: Entry) -> dict[str, Any]:
    fields = msgspec.structs.asdict(entry)
    return {
        "id": fields.pop("id"),
        "time": datetime.fromtimestamp(entry.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "from": fields.pop("author"),
        "from_name": fields.pop("author_name"),
        "to": fields.pop("recipients"),
        **fields,
        "facts": entry.facts and msgspec.structs.asdict(entry.facts),
        "evidence": [
            {**piece.as_json(), "name": reasons.describe(piece), "test": piece.test}
            for piece in entry.evidence
        ],
    }


def _explanation(entry: Entry) -> Iterator[str]:
    facts = entry.facts
    checks = facts and {"SPF": facts.spf, "DKIM": facts.dkim, "DMARC": facts.dmarc}
    rows = {
        "Id": entry.id,
        "Time": local_time(entry.time),
        "Queue id": entry.queue_id,
        "Message-ID": entry.message_id,
        "Client": f"{entry.client} (HELO {entry.helo})" if entry.helo else entry.client,
        "Login": entry.login,
        "Sender": entry.sender,
        "To": ", ".join(entry.recipients),
        "From": f"{entry.author_name} <{entry.author}>" if entry.author_name else entry.author,
        "Subject": entry.subject,
        "Size": f"{entry.size:,} bytes",
        "Verified": checks and ", ".join(f"{name} {checks[name] or 'unknown'}" for name in checks),
        "Past limits": ", ".join(entry.limits),
        "Old filter": entry.other,
        "Model": entry.model_id,
    }
    yield from (f"{name + ':':12} {value}" for name, value in rows.items() if value)
    yield ""
    yield reasons.outcome(entry)
    if entry.score is not None:
        for piece in reasons.notable(entry.evidence):
            test = f" ({piece.test})" if piece.test not in ("", piece.name) else ""
            yield f"{piece.points:+10.2f}  {reasons.describe(piece)}{test}"
        yield f"{entry.score:+10.2f}  in all"
    yield ""
