"""How the model is doing, for the overview and the page of models. A chart is "" without data."""

from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np

from spamfilterd.admin import history, labels, status
from spamfilterd.admin.access import OpenStore
from spamfilterd.evaluation.charts import column_chart, histogram_chart
from spamfilterd.model.live import LiveModel
from spamfilterd.store.ledger import Selection

LABEL_DAYS = 14
SCORES_SHOWN = 1000


def current_status(store: OpenStore) -> status.Status:
    return status.gather(store.settings, store.database, LiveModel(store.settings), "", True)


def day_name(day: date) -> str:
    return f"{day.day} {day:%b}"


def score_chart(store: OpenStore) -> str:
    """A good model leaves few messages near the threshold. Listed senders are not its work."""
    entries = history.search(store, history.Query(), limit=SCORES_SHOWN).entries
    scored = [one for one in entries if one.rule.startswith("score")]
    ham, spam = (
        np.array([one.score for one in scored if one.verdict == kind]) for kind in ("ham", "spam")
    )
    title = f"Scores of the latest {len(scored):,} messages"
    return histogram_chart(ham, spam, store.settings.tag_score, title) if scored else ""


def label_chart(store: OpenStore) -> str:
    """People correct a model less as it gets better."""
    days = [date.today() - timedelta(ago) for ago in reversed(range(LABEL_DAYS))]
    since = datetime.fromisoformat(days[0].isoformat()).timestamp()
    given = labels.given(store, Selection(since=since, bulk=False))
    counts = Counter((date.fromtimestamp(label.taught), label.spam) for label in given)
    series = {
        ("Taught as wanted", "ham"): [counts[day, False] for day in days],
        ("Taught as spam", "spam"): [counts[day, True] for day in days],
    }
    names = list(map(day_name, days))
    return column_chart("Corrections by day", "Labels", names, series) if given else ""
