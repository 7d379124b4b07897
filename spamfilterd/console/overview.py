"""The admin's first page, and the journal of changes."""

import time
from datetime import date, datetime, timedelta

from flask import Blueprint, redirect, request, url_for
from werkzeug import Response

from spamfilterd.admin import actors, report
from spamfilterd.admin.quarantine import copies
from spamfilterd.console import health
from spamfilterd.console.pages import PAGE_ROWS, actor, page, page_number, store
from spamfilterd.evaluation.charts import column_chart

PERIODS = (1, 7, 14, 30)  # days
REPORTING_SHARE = 0.05  # of the time, at most: a large history's report is shown again meanwhile

pages = Blueprint("overview", __name__)
_reports: dict[float, tuple[float, report.Report]] = {}  # by the period's start: until when


@pages.get("/")
def home() -> str | Response:
    if not actor().is_admin:
        return redirect(url_for("quarantine.listing"))
    length = request.args.get("days", type=int)
    length = length if length in PERIODS else 7
    days = [date.today() - timedelta(ago) for ago in reversed(range(length or 1))]
    figures = _report(datetime.fromisoformat(days[0].isoformat()).timestamp())
    return page(
        "overview",
        periods=[one for one in PERIODS if one <= max(store().settings.history_days, 7)],
        length=length,
        report=figures,
        traffic=_traffic_chart(figures, days),
        scores=health.score_chart(store()),
        waiting=copies.counts(store(), actor())["held"],
        status=health.current_status(store()),
    )


@pages.get("/journal")
def journal() -> str:
    number = page_number()
    changes = actors.changes(store(), PAGE_ROWS + 1, number * PAGE_ROWS)
    return page(
        "journal", changes=changes[:PAGE_ROWS], number=number, has_more=len(changes) > PAGE_ROWS
    )


def _report(since: float) -> report.Report:
    began = time.monotonic()
    good_until, figures = _reports.get(since, (0.0, None))
    if figures is None or began > good_until:
        figures = report.report(store(), since, top=5)
        if len(_reports) > len(PERIODS):
            _reports.clear()
        if (seconds := time.monotonic() - began) > 0.5:
            _reports[since] = began + seconds / REPORTING_SHARE, figures
    return figures


def _traffic_chart(figures: report.Report, days: list[date]) -> str:
    by_day = {figure.day: figure for figure in figures.days}
    shown = [by_day.get(day.isoformat(), report.Figure("", "")) for day in days]
    series = {
        ("Delivered", "ham"): [
            one.messages - one.tagged - one.held - one.rejected for one in shown
        ],
        ("Tagged", "tagged"): [one.tagged for one in shown],
        ("Held", "spam"): [one.held for one in shown],
        ("Rejected", "rejected"): [one.rejected for one in shown],
    }
    return column_chart("Mail by day", "Messages", list(map(health.day_name, days)), series)
