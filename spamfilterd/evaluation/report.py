"""An evaluation as one HTML page that loads nothing and runs nothing.

Text from mail is escaped and never made a link. At most MAX_FLIPS flipped verdicts are listed.
"""

from spamfilterd.base.pages import render
from spamfilterd.evaluation.charts import histogram_chart, roc_chart, search_chart
from spamfilterd.evaluation.metrics import confusion
from spamfilterd.evaluation.scoring import Evaluation
from spamfilterd.evaluation.summary import describe_flips, describe_model, headline_figures, percent
from spamfilterd.model.linear import REJECT_POINTS, Model

MAX_FLIPS = 1000
THRESHOLDS = (0.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, REJECT_POINTS, 20.0)


def render_report(evaluation: Evaluation, model: Model, other: Model | None) -> str:
    scores = evaluation.ham, evaluation.spam, evaluation.threshold
    charts = [roc_chart(*scores), histogram_chart(*scores)]
    if search := model.info.details.get("search"):
        charts.append(search_chart(search["parameter"], search["chosen"], search["curve"]))
    thresholds, counts = sorted({*THRESHOLDS, evaluation.threshold}), evaluation.confusion
    cut = f" The first {MAX_FLIPS:,} follow." if len(evaluation.flips) > MAX_FLIPS else ""
    return render(
        "report.html",
        model=describe_model(model),
        verdicts=_verdict_rows(evaluation),
        figures=list(headline_figures(evaluation)),
        charts=charts,
        thresholds=[_threshold_row(evaluation, threshold) for threshold in thresholds],
        current_threshold=thresholds.index(evaluation.threshold),
        mistakes=[
            ("False positives", evaluation.false_positives, counts.false_positives),
            ("Missed spam", evaluation.missed, counts.missed),
        ],
        comparison=describe_flips(evaluation.flips, other) + cut if other else "",
        flips=[
            (flip.outcome, flip.label, f"{flip.score:.2f}", f"{flip.other_score:.2f}", flip.source)
            for flip in evaluation.flips[:MAX_FLIPS]
        ],
    )


def _verdict_rows(evaluation: Evaluation) -> list[list[str]]:
    figures, counts = evaluation.figures(), evaluation.confusion
    return [
        [label, *(f"{count:,}" for count in verdicts)]
        + [percent(figures[label][name]) for name in ("precision", "recall")]
        for label, verdicts in (("ham", counts[:2]), ("spam", counts[2:]))
    ]


def _threshold_row(evaluation: Evaluation, threshold: float) -> list[str]:
    counts = confusion(evaluation.ham, evaluation.spam, threshold)
    return [
        f"{threshold:g}",
        f"{counts.false_positives:,}",
        percent(counts.false_positives / len(evaluation.ham)),
        f"{counts.missed:,}",
        percent(counts.missed / len(evaluation.spam)),
        f"{counts.cost:,}",
    ]
