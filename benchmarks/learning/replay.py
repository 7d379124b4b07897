"""How quickly labels pay off on a kind of mail that the starter model never saw.

Each corpus goes through a real store in time order, every message scored and then learnt, with
refits as they fall due. A second table stops learning at 20 and at 50 labels of each class.
"""

import sys
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from benchmarks.accuracy.common import markdown, read_corpus, score_all
from benchmarks.learning.sites import errors, parser_for, site_on, starter_without
from spamfilterd.admin.models import retrain
from spamfilterd.evaluation.charts import Axis, Chart
from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST, Scores
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled
from spamfilterd.model.file import load_model
from spamfilterd.store.ledger import batches

REPLAYED = ("spamassassin", "nvdimm")
IS_SPAM = attrgetter("spam")
PAGE = """<!doctype html><meta charset="utf-8"><title>Learning from labels</title><style>
figure {{ max-width: 640px; font: 14px sans-serif }} text {{ font-size: 12px }}
polyline {{ fill: none; stroke-width: 2 }} .grid {{ stroke: #ddd; stroke-width: 1 }}
.ham {{ stroke: #2a6fb0 }} .spam {{ stroke: #c8501e }} circle.ham {{ fill: #2a6fb0 }}
circle.spam {{ fill: #c8501e }}</style>{}"""


def in_time_order(folder: Path, parts: Sequence[str]) -> list[Labelled]:
    mail = [item for part in parts for item in read_corpus(folder / part)]
    return sorted(mail, key=lambda item: (read_message(item.raw).date or 0, Path(item.source).name))


def few_labels(mail: list[Labelled], starter: Path, fixed: Scores, count: int) -> list[str]:
    """Learn the first `count` of each class, and score everything after the last of them."""
    places = [[n for n, item in enumerate(mail) if item.spam == spam][:count] for spam in (0, 1)]
    taught = [mail[place] for place in sorted(places[0] + places[1])]
    later = mail[max(places[0] + places[1]) + 1 :]
    raws, spam = [item.raw for item in later], [item.spam for item in later]
    with site_on(starter) as site:
        before = errors(spam, fixed[len(mail) - len(later) :])
        for item in taught:
            site.teach("spam" if item.spam else "ham", [item.raw])
        corrected = errors(spam, site.scores(raws))
        trained = retrain(site.store)
        refitted = errors(spam, site.scores(raws)) if trained.live else "refused"
    return [f"{count} + {count}", f"{len(later):,}", before, corrected, refitted]


def replay(mail: list[Labelled], starter: Path, step: int) -> tuple[Scores, str]:
    scores = []
    with site_on(starter) as site:
        for batch in batches(mail, step):
            scores += site.scores([item.raw for item in batch])
            for spam, items in groupby(sorted(batch, key=IS_SPAM), IS_SPAM):
                site.teach("spam" if spam else "ham", [item.raw for item in items])
            waiting = site.state.last_label - site.publisher.last.judged_through
            if waiting >= site.settings.learning.retrain_labels:
                site.background_job()
        return np.array(scores), f"{site.state.passed} / {site.state.refused}"


def plot(name: str, mail: list[Labelled], fixed: Scores, learning: Scores) -> str:
    spam = np.array([item.spam for item in mail])
    costs = [
        np.cumsum(((scores >= 5) != spam) * np.where(spam, 1, FALSE_POSITIVE_COST))
        for scores in (fixed, learning)
    ]
    highest = max(1, *(int(cost[-1]) for cost in costs))
    chart = Chart(name, Axis("Messages", 0, len(mail)), Axis("Cost so far", 0, highest))
    for cost, style, title in zip(costs, ("spam", "ham"), ("starter", "learning"), strict=True):
        chart.line(enumerate(cost.tolist()), style)
        chart.legend(title, style)
    return chart.html()


def main() -> None:
    parser = parser_for("replay", __doc__)
    parser.add_argument("--plot", type=Path, default=Path("replay.html"))
    parser.add_argument("--train-only", action="store_true", help="leave test/ out, for tuning")
    parser.add_argument("--few-only", action="store_true", help="skip the replay, which is slow")
    parser.add_argument("--messages", type=int, help="replay only the first so many")
    parser.add_argument("--step", type=int, default=1, help="score so many, then learn them")
    arguments = parser.parse_args()
    few, whole, charts = [], [], []
    for name in (*REPLAYED, "enron"):
        starter = starter_without(name, arguments)
        parts = ["train"] if arguments.train_only else ["train", "test"]
        mail = in_time_order(arguments.corpora / name, parts)
        fixed = score_all(load_model(starter), (item.raw for item in mail))
        few += [[name, *few_labels(mail, starter, fixed, count)] for count in (20, 50)]
        print(*few[-2:], sep="\n", file=sys.stderr)
        if name in REPLAYED and not arguments.few_only:
            mail, fixed = mail[: arguments.messages], fixed[: arguments.messages]
            learning, gate = replay(mail, starter, arguments.step)
            costs = (errors([item.spam for item in mail], each) for each in (fixed, learning))
            whole.append([name, f"{len(mail):,}", *costs, gate])
            charts.append(plot(name, mail, fixed, learning))
    print("Cost (false positives / missed spam)\n")
    models = ["Starter", "Starter and corrections", "After a refit"]
    print(markdown(["Corpus", "Labels", "Later mail", *models], few))
    if whole:
        heads = ["Corpus", "Messages", "Starter", "Learning", "Refits passed / refused"]
        print(f"\n{markdown(heads, whole)}\n\nPlot: {arguments.plot}")
        arguments.plot.write_text(PAGE.format("".join(charts)))


if __name__ == "__main__":
    main()
