"""`spamfilter report`: the history in figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
import msgspec

from spamfilterd.admin import report as reports
from spamfilterd.admin.access import open_store
from spamfilterd.admin.report import Figure, Report, Sender, Trial
from spamfilterd.cli.history import json_fields, summary_line
from spamfilterd.cli.moments import moment
from spamfilterd.cli.options import with_settings
from spamfilterd.cli.terminal import note, say
from spamfilterd.learning.history_entry import Entry
from spamfilterd.settings.load import Settings

_COUNTS = Figure._fields[2:]
_NO_DOMAIN = "(no domain)"


@click.command(short_help="Count recent mail by day, domain and sender.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--since", metavar="WHEN", callback=moment, help="An age, as 2h or 7d, or a time.")
@click.option(
    "--top", type=click.IntRange(1, 1000), default=10, help="How many senders and examples to show."
)
@with_settings
def report(settings: Settings, as_json: bool, since: float | None, top: int) -> None:
    """Count the history's messages by day and domain, and name the top senders.

    After a trial with observe_only, also show where the two filters disagree.
    """
    with open_store(settings, note) as store:
        found = reports.report(store, since, top)
    if as_json:
        click.echo(msgspec.json.encode(_plain(found)))
    elif found.total.messages:
        for line in _lines(found):
            say(line)
    elif store.settings.history_days:
        note("The history has no message in this period.")
    else:
        note("No history is kept, since history_days is 0.")


def _plain(value: Any) -> Any:
    """For JSON, in which a named tuple would lose its names."""
    if isinstance(value, Entry):
        return json_fields(value)
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _lines(found: Report) -> Iterator[str]:
    yield from _table("day", [*((one.day, one) for one in found.days), ("all", found.total)])
    yield ""
    yield from _table("domain", [(one.domain or _NO_DOMAIN, one) for one in found.domains])
    yield from _senders("Top senders", found.senders)
    yield from _senders("Top senders of spam", found.spam_senders)
    if found.trial:
        yield from _trial(found.trial)


def _table(title: str, rows: Sequence[tuple[str, Figure]]) -> Iterator[str]:
    width = min(max(len(name) for name, _ in [*rows, (title, None)]), 40)
    yield f"{title:{width}}" + "".join(f"{name:>10}" for name in _COUNTS)
    for name, figure in rows:
        yield f"{name:{width}}" + "".join(f"{count:10,}" for count in figure[2:])


def _senders(title: str, senders: Sequence[Sender]) -> Iterator[str]:
    if senders:
        yield ""
        yield title
        yield f"{'messages':>10}{'spam':>10}"
        yield from (f"{one.messages:10,}{one.spam:10,}  {one.address or '<>'}" for one in senders)


def _trial(trial: Trial) -> Iterator[str]:
    agreed = trial.both_ham + trial.both_spam
    compared = agreed + trial.only_we.messages + trial.only_other.messages
    yield ""
    yield (
        f"In the trial, the two filters agree on {agreed:,} of {compared:,} messages: "
        f"{trial.both_ham:,} ham and {trial.both_spam:,} spam."
    )
    if trial.unmarked:
        yield f"It left no verdict on {trial.unmarked:,}, which are counted as its ham."
    if trial.unmarked == compared:
        yield "Check that it runs before spamfilterd, and writes X-Spam-Status or X-Spam."
    for who, side in (("spamfilterd", trial.only_we), ("the old filter", trial.only_other)):
        if side.messages:
            title = f"Only {who} calls {side.messages:,} of them spam. Their senders:"
            yield from _senders(title, side.senders)
            yield "The newest:"
            yield from map(summary_line, side.newest)
