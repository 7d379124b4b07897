"""`spamfilter scan` and `spamfilter explain`: score stored mail exactly as the daemon would.

Results come in the order of the input. Exit status 0 means that every message was read.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import click
import msgspec

from spamfilterd.base.parallel import ordered_map
from spamfilterd.checks.facts import Facts
from spamfilterd.cli.options import model_option, with_settings
from spamfilterd.cli.terminal import Problems, printable
from spamfilterd.engine.assessment import Assessment
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.message import Message, read_message
from spamfilterd.mail.unicode import plain_words
from spamfilterd.mailboxes.files import STANDARD_INPUT, Stored, read_mailboxes
from spamfilterd.model.evidence import Evidence, strongest
from spamfilterd.settings.load import Settings

json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object per message.")
verify_option = click.option(
    "--verify", is_flag=True, help="Ask DNS about what no Authentication-Results has settled."
)


def _envelope(_context: click.Context, _option: click.Parameter, user: str | None) -> Envelope:
    if user is not None and not user.strip():
        raise click.BadParameter("it is empty")
    return Envelope(recipients=[user.strip()] if user else [])


user_option = click.option(
    "--user",
    "envelope",
    metavar="ADDRESS",
    callback=_envelope,
    help="Score as this recipient would see it, with their own labels, lists and scores.",
)
paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False, allow_dash=True)
)


@click.command(short_help="Score messages from files.")
@model_option
@json_option
@verify_option
@user_option
@paths_argument
@with_settings
def scan(
    settings: Settings, as_json: bool, verify: bool, envelope: Envelope, paths: tuple[str, ...]
) -> None:
    """Score messages: a line each, with verdict, points, action and source.

    A PATH is a message, a folder, a Maildir or an mbox, gzipped or not. None, or -, is standard
    input. Exit status 0 means that every message was read.
    """
    engine = Engine(settings)
    facts_of = _source_of_facts(engine, verify)

    def describe(stored: Stored) -> str:
        message = read_message(stored.raw)
        assessment = engine.assess(message, envelope, facts_of(message))
        result = _result(engine, stored.source, message, envelope, assessment)
        return json.dumps(result) if as_json else _verdict_line(result)

    _print_each(describe, paths)


@click.command(short_help="Show the reasons for the score of a message.")
@model_option
@json_option
@verify_option
@user_option
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="Pieces of evidence to list; the rest are summed. --json lists all.",
)
@paths_argument
@with_settings
def explain(
    settings: Settings,
    as_json: bool,
    verify: bool,
    envelope: Envelope,
    top: int,
    paths: tuple[str, ...],
) -> None:
    """Show the words and fields behind each score, with their shares of it.

    The shares add up to the score. A PATH is as for `scan`.
    """
    engine = Engine(settings)
    facts_of = _source_of_facts(engine, verify)

    def describe(stored: Stored) -> str:
        message = read_message(stored.raw)
        facts = facts_of(message)
        result = _result(
            engine, stored.source, message, envelope, engine.assess(message, envelope, facts)
        )
        evidence = sorted(
            engine.assess(message, envelope, facts, detailed=True).evidence,
            key=lambda piece: -abs(piece.points),
        )
        if as_json:
            pieces = [piece.as_json() for piece in evidence]
            seen = {**_as_read(message), "facts": msgspec.structs.asdict(facts)}
            return json.dumps({**result, **seen, "evidence": pieces})
        return "\n".join([*map(printable, _explanation(result, message, evidence, top)), ""])

    _print_each(describe, paths)


def _source_of_facts(engine: Engine, verify: bool) -> Callable[[Message], Facts]:
    if not verify:
        return engine.site.stored_facts
    from spamfilterd.lookups.stored import StoredMailVerifier  # slow to import

    verifier = StoredMailVerifier(engine.settings, engine.site)
    click.get_current_context().call_on_close(verifier.close)
    return verifier.facts


def _result(
    engine: Engine, source: str, message: Message, envelope: Envelope, assessment: Assessment
) -> dict[str, Any]:
    verdict = engine.policy.decide(assessment, envelope)
    return {
        "source": source,
        "score": verdict.score,
        "spam": verdict.spam,
        "action": verdict.action,
        "tests": verdict.tests,
        "limits": message.limits,
    }


def _as_read(message: Message) -> dict[str, Any]:
    return {
        "subject": plain_words(f"{message.subject} {message.other_subject}"),
        "text": plain_words(f"{message.text} {message.doubtful_text}"),
        "doubtful_text": plain_words(message.doubtful_text),
        "link_hosts": message.link_hosts,
        "attachments": [{"type": kind, "name": name} for kind, name in message.attachments],
        "tricks": message.tricks,
    }


def _print_each(describe: Callable[[Stored], str], paths: tuple[str, ...]) -> None:
    if not paths and sys.stdin.isatty():
        raise click.UsageError(
            f"name a PATH, pipe a message in, or give {STANDARD_INPUT} to type one"
        )
    problems = Problems()
    for text in ordered_map(describe, read_mailboxes(paths, problems), lambda item: len(item.raw)):
        sys.stdout.write(text + "\n")
    sys.stdout.flush()
    problems.exit_if_any()


def _verdict_line(result: dict[str, Any]) -> str:
    verdict = "spam" if result["spam"] else "ham"
    line = f"{verdict:4} {result['score']:7.2f}  {result['action']:10} {result['source']}"
    if result["limits"]:
        line += f"  (past the limit of {', '.join(result['limits'])})"
    return printable(line)


def _explanation(
    result: dict[str, Any], message: Message, evidence: list[Evidence], top: int
) -> list[str]:
    rules = [piece for piece in evidence if piece.kind == "rule"]  # shown, however small
    shown = rules + strongest([piece for piece in evidence if piece.kind != "rule"], top)
    rows = [(piece.points, piece.kind, piece.name[:100]) for piece in shown]
    rows.append((sum(piece.points for piece in evidence), "total", ""))
    width = max(len(kind) for _, kind, _ in rows)
    by_kind: dict[str, float] = {}
    for piece in evidence:
        by_kind[piece.kind] = by_kind.get(piece.kind, 0.0) + piece.points
    kinds = sorted(by_kind, key=lambda kind: -by_kind[kind])
    return [
        _verdict_line(result),
        f"Subject: {message.subject[:200]}",
        *(f"{points:+12.2f}  {kind:{width}}  {name}".rstrip() for points, kind, name in rows),
        "By kind: " + ", ".join(f"{kind} {by_kind[kind]:+.2f}" for kind in kinds),
    ]
