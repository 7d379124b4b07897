"""`spamfilter evaluate`: measure a model on labelled mail."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from spamfilterd.base.files import write_atomically
from spamfilterd.cli.labelled import require_writable, with_sources
from spamfilterd.cli.options import model_option, with_settings, with_trusted_verifiers
from spamfilterd.cli.terminal import say, with_progress
from spamfilterd.engine.engine import Engine
from spamfilterd.evaluation.report import render_report
from spamfilterd.evaluation.scoring import Evaluation, Flip, Mistake, evaluate_model
from spamfilterd.evaluation.summary import describe_flips, describe_model, headline_figures, percent
from spamfilterd.mailboxes.sources import Sources
from spamfilterd.model.linear import Model
from spamfilterd.settings.load import Settings

_FILE = click.Path(readable=False, path_type=Path)


@click.command()
@model_option
@with_sources
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--report", type=_FILE, metavar="FILE.html", help="Also write a page with charts.")
@click.option(
    "--against", type=_FILE, metavar="FILE", help="List the verdicts that this model would flip."
)
@click.option(
    "--worst",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="Mistakes of each kind to list.",
)
@with_settings
@with_trusted_verifiers
def evaluate(
    settings: Settings,
    sources: Sources,
    as_json: bool,
    report: Path | None,
    against: Path | None,
    worst: int,
) -> None:
    """Measure a model on labelled mail that it was not trained on.

    PATH and FOLDER are as for `train`.
    """
    require_writable(report)
    engine = Engine(settings)
    rival = Engine(msgspec.structs.replace(settings, model=against)) if against else None
    model, other = engine.model.model, rival.model.model if rival else None
    mail = with_progress(sources.read(), "Scoring")
    evaluation = evaluate_model(engine, mail, worst, rival)
    if report:  # private, since it quotes mail
        write_atomically(report, render_report(evaluation, model, other).encode(), mode=0o600)
    if as_json:
        click.echo(json.dumps(_as_json(evaluation, model, other)))
        return
    for line in _as_text(evaluation, model, other):
        say(line)
    if report:
        say(f"Report written to {report}")


def _as_json(evaluation: Evaluation, model: Model, other: Model | None) -> dict[str, Any]:
    def listed(mistakes: list[Mistake]) -> list[dict[str, Any]]:
        return [
            {**mistake._asdict(), "evidence": [piece.as_json() for piece in mistake.evidence]}
            for mistake in mistakes
        ]

    result = {
        "model": model.id,
        "algorithm": model.info.algorithm,
        **evaluation.figures(),
        "worst_false_positives": listed(evaluation.false_positives),
        "worst_missed": listed(evaluation.missed),
    }
    if other:
        flips = [flip._asdict() for flip in evaluation.flips]
        result["against"] = {"model": other.id, "flips": flips}
    return result


def _as_text(evaluation: Evaluation, model: Model, other: Model | None) -> Iterator[str]:
    figures, counts = evaluation.figures(), evaluation.confusion
    yield describe_model(model)
    yield ""
    yield f"{f'Spam from {evaluation.threshold:g}':14} called ham  called spam  precision    recall"
    for label, (as_ham, as_spam) in (("ham", counts[:2]), ("spam", counts[2:])):
        precision, recall = (percent(figures[label][name]) for name in ("precision", "recall"))
        yield f"{label:14} {as_ham:10,} {as_spam:12,} {precision:>10} {recall:>9}"
    yield ""
    for name, value in headline_figures(evaluation):
        yield f"{name + ':':46}{value}"
    for title, mistakes, total in (
        ("Worst false positives", evaluation.false_positives, counts.false_positives),
        ("Worst missed spam", evaluation.missed, counts.missed),
    ):
        if mistakes:
            yield from ("", f"{title} ({len(mistakes)} of {total:,}):")
            yield from (f"{m.score:9.2f}  {m.source}  {m.subject[:50]}".rstrip() for m in mistakes)
    if other:
        yield from ("", describe_flips(evaluation.flips, other))
        yield from map(_flip_line, evaluation.flips)


def _flip_line(flip: Flip) -> str:
    scores = f"{flip.score:7.2f} -> {flip.other_score:7.2f}"
    return f"  {flip.outcome:6} {flip.label:4} {scores}  {flip.source}"
