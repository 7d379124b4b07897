"""An evaluation as one HTML page that loads nothing and runs nothing.

Text from mail is escaped and never made a link. At most MAX_FLIPS flipped verdicts are listed.
"""

from collections.abc import Iterable, Sequence
from html import escape

from spamfilterd.base.text import printable
from spamfilterd.evaluation.charts import histogram_chart, roc_chart, search_chart
from spamfilterd.evaluation.metrics import confusion
from spamfilterd.evaluation.scoring import Evaluation, Mistake
from spamfilterd.evaluation.summary import describe_flips, describe_model, headline_figures, percent
from spamfilterd.model.linear import REJECT_POINTS, Model

MAX_FLIPS = 1000
THRESHOLDS = (0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, REJECT_POINTS, 20.0)

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>spamfilter evaluation</title>
<style>
:root { color-scheme: light dark; --faint: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem; font-size: 1.2rem }
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr));
  gap: 1.5rem 2rem; align-items: start; margin-top: 1.5rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid var(--faint); text-align: right }
.text { text-align: left; overflow-wrap: break-word }
tr.current { font-weight: bold; background: var(--faint) }
figure { margin: 0 } figcaption { font-weight: bold }
svg text { font-size: 12px; fill: currentColor }
.ham { color: #2a7fc9 } .spam { color: #e0621b } .grid { color: var(--faint) }
polyline { fill: none; stroke: currentColor; stroke-width: 2 } polyline.grid { stroke-width: 1 }
polyline.mark { stroke-width: 1.5; stroke-dasharray: 5 4 }
circle, rect { fill: currentColor } rect { opacity: .6 }
details { border-bottom: 1px solid var(--faint); padding: .3rem 0; overflow-wrap: anywhere }
summary { cursor: pointer } details .scroll { margin: .5rem 1rem } code { opacity: .75 }
</style></head><body>
<h1>spamfilter evaluation</h1>
"""


def render_report(evaluation: Evaluation, model: Model, other: Model | None) -> str:
    scores = evaluation.ham, evaluation.spam, evaluation.threshold
    counts, search = evaluation.confusion, model.info.details.get("search")
    sections = [
        f"<p>{_text(describe_model(model))}</p>",
        '<div class="columns">',
        _confusion_table(evaluation),
        _table([], headline_figures(evaluation), text_columns=(0,)),
        roc_chart(*scores),
        histogram_chart(*scores),
        search_chart(search["parameter"], search["chosen"], search["curve"]) if search else "",
        "</div>",
        "<h2>Thresholds</h2>",
        _threshold_table(evaluation),
        _mistakes("False positives", evaluation.false_positives, counts.false_positives),
        _mistakes("Missed spam", evaluation.missed, counts.missed),
        _flips(evaluation, other) if other else "",
    ]
    return _HEAD + "\n".join(sections) + "\n</body></html>\n"


def _text(text: str) -> str:
    return escape(printable(text))


def _table(
    heads: Sequence[str],
    rows: Iterable[Sequence[str]],
    text_columns: Sequence[int] = (),
    current: int = -1,
) -> str:
    def cells(tag: str, row: Sequence[str]) -> str:
        return "".join(
            f'<{tag} class="{"text" if index in text_columns else "number"}">{_text(cell)}</{tag}>'
            for index, cell in enumerate(row)
        )

    lines = [f"<tr>{cells('th', heads)}</tr>"] if heads else []
    for index, row in enumerate(rows):
        lines.append(
            ('<tr class="current">' if index == current else "<tr>") + cells("td", row) + "</tr>"
        )
    return f'<div class="scroll"><table>{"".join(lines)}</table></div>'


def _confusion_table(evaluation: Evaluation) -> str:
    figures, counts = evaluation.figures(), evaluation.confusion
    rows = [
        [label, *(f"{count:,}" for count in verdicts)]
        + [percent(figures[label][name]) for name in ("precision", "recall")]
        for label, verdicts in (("ham", counts[:2]), ("spam", counts[2:]))
    ]
    return _table(["", "Called ham", "Called spam", "Precision", "Recall"], rows, text_columns=(0,))


def _threshold_table(evaluation: Evaluation) -> str:
    thresholds = sorted({*THRESHOLDS, evaluation.threshold})
    rows = []
    for threshold in thresholds:
        counts = confusion(evaluation.ham, evaluation.spam, threshold)
        rows.append(
            [
                f"{threshold:g}",
                f"{counts.false_positives:,}",
                percent(counts.false_positives / len(evaluation.ham)),
                f"{counts.missed:,}",
                percent(counts.missed / len(evaluation.spam)),
                f"{counts.cost:,}",
            ]
        )
    heads = ["Spam from", "False positives", "of ham", "Missed", "of spam", "Cost"]
    return _table(heads, rows, current=thresholds.index(evaluation.threshold))


def _mistakes(title: str, mistakes: list[Mistake], total: int) -> str:
    shown = f"the worst {len(mistakes)} of {total:,}" if len(mistakes) < total else total or "none"
    parts = [f"<h2>{title}: {shown}</h2>"]
    for index, mistake in enumerate(mistakes):
        rows = [
            (f"{piece.points:+.2f}", piece.kind, piece.name[:100]) for piece in mistake.evidence
        ]
        parts.append(
            f"<details{'' if index else ' open'}><summary><b>{mistake.score:.2f}</b> "
            f"<bdi>{_text(mistake.subject or '(no subject)')}</bdi> "
            f"<code>{_text(mistake.source)}</code></summary>"
            f"{_table(['Points', 'Kind', 'Evidence'], rows, text_columns=(1, 2))}</details>"
        )
    return "\n".join(parts)


def _flips(evaluation: Evaluation, other: Model) -> str:
    rows = [
        (flip.outcome, flip.label, f"{flip.score:.2f}", f"{flip.other_score:.2f}", flip.source)
        for flip in evaluation.flips[:MAX_FLIPS]
    ]
    cut = f" The first {MAX_FLIPS:,} follow." if len(evaluation.flips) > MAX_FLIPS else ""
    outcome = _text(describe_flips(evaluation.flips, other))
    heads = ["Verdict", "Label", "This model", "The other", "Source"]
    return f"<h2>Against another model</h2><p>{outcome}{cut}</p>" + (
        _table(heads, rows, text_columns=(0, 1, 4)) if rows else ""
    )
