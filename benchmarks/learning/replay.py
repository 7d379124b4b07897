"""How quickly labels pay off on a kind of mail that the starter model never saw.

Each corpus goes through a real store in time order, every message scored and then learnt, with
refits as they fall due. A second table stops learning at 20 and at 50 labels of each class.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.accuracy.common import markdown, read_corpus, score_all
from spamfilterd.evaluation.charts import Axis, Chart
from spamfilterd.evaluation.metrics import FALSE_POSITIVE_COST, Scores, confusion
from spamfilterd.mail.message import read_message
from spamfilterd.mailboxes.sources import Labelled
from spamfilterd.model.file import load_model
from spamfilterd.store.ledger import batches
from spamfilterd.training.examples import make_example
from spamfilterd.training.fit import Options, train
from tests.support.learning import Site

REPLAYED = ("spamassassin", "nvdimm")
USERS_OF_THE_STARTER = ("server.live", "store.published", "store.refitting")
IS_SPAM = attrgetter("spam")
PAGE = """<!doctype html><meta charset="utf-8"><title>Learning from labels</title><style>
figure {{ max-width: 640px; font: 14px sans-serif }} text {{ font-size: 12px }}
polyline {{ fill: none; stroke-width: 2 }} .grid {{ stroke: #ddd; stroke-width: 1 }}
.ham {{ stroke: #2a6fb0 }} .spam {{ stroke: #c8501e }} circle.ham {{ fill: #2a6fb0 }}
circle.spam {{ fill: #c8501e }}</style>{}"""


def in_time_order(folder: Path, parts: Sequence[str]) -> list[Labelled]:
    mail = [item for part in parts for item in read_corpus(folder / part)]
    return sorted(mail, key=lambda item: (read_message(item.raw).date or 0, Path(item.source).name))


@contextmanager
def site_on(starter: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        for module in USERS_OF_THE_STARTER:
            stack.enter_context(mock.patch(f"spamfilterd.{module}.starter_path", lambda: starter))
        stack.enter_context(redirect_stdout(sys.stderr))
        site = Site(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(site.database)
        yield site


def errors(mail: Sequence[Labelled], scores: Scores) -> str:
    spam = np.array([item.spam for item in mail])
    counts = confusion(scores[~spam], scores[spam], 5.0)
    return f"{counts.cost:,} ({counts.false_positives} / {counts.missed})"


def few_labels(mail: list[Labelled], starter: Path, count: int) -> list[str]:
    """Learn the first `count` of each class, and score everything after the last of them."""
    places = [[n for n, item in enumerate(mail) if item.spam == spam][:count] for spam in (0, 1)]
    taught = [mail[place] for place in sorted(places[0] + places[1])]
    later = mail[max(places[0] + places[1]) + 1 :]
    raws = [item.raw for item in later]
    alone = train(
        [make_example(item.source, read_message(item.raw), item.spam) for item in taught], Options()
    )
    scores = [score_all(load_model(starter), raws), score_all(alone, raws)]
    with site_on(starter) as site:
        for item in taught:
            site.teach("spam" if item.spam else "ham", [item.raw])
        scores.append(np.array(site.scores(raws)))
        with site.store.refitter() as refitter:
            refitter.refit("refit")
        site.publisher.sync()
        scores.append(np.array(site.scores(raws)))
    return [f"{count} + {count}", f"{len(later):,}", *(errors(later, each) for each in scores)]


def replay(mail: list[Labelled], starter: Path, step: int) -> tuple[Scores, str]:
    scores = []
    with site_on(starter) as site:
        for batch in batches(mail, step):
            scores += site.scores([item.raw for item in batch])
            for spam, items in groupby(sorted(batch, key=IS_SPAM), IS_SPAM):
                site.teach("spam" if spam else "ham", [item.raw for item in items])
            if site.publisher.last.untried >= site.settings.learning.retrain_labels:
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
    parser = argparse.ArgumentParser("python -m benchmarks.learning.replay", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--plot", type=Path, default=Path("replay.html"))
    parser.add_argument("--starters", type=Path, help="keep the starters here, and use them again")
    parser.add_argument("--train-only", action="store_true", help="leave test/ out, for tuning")
    parser.add_argument("--few-only", action="store_true", help="skip the replay, which is slow")
    parser.add_argument("--messages", type=int, help="replay only the first so many")
    parser.add_argument("--step", type=int, default=1, help="score so many, then learn them")
    arguments = parser.parse_args()
    few, whole, charts = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name in (*REPLAYED, "enron"):
            starter = (arguments.starters or Path(scratch)) / f"without-{name}.model"
            if not starter.exists():
                script = Path(__file__).parents[2] / "scripts/build-starter"
                options = [arguments.corpora, "--without", name, "--output", starter]
                subprocess.run([script, *options], check=True, stdout=sys.stderr)
            parts = ["train"] if arguments.train_only else ["train", "test"]
            mail = in_time_order(arguments.corpora / name, parts)
            few += [[name, *few_labels(mail, starter, count)] for count in (20, 50)]
            print(*few[-2:], sep="\n", file=sys.stderr)
            if name in REPLAYED and not arguments.few_only:
                mail = mail[: arguments.messages]
                fixed = score_all(load_model(starter), (item.raw for item in mail))
                learning, gate = replay(mail, starter, arguments.step)
                costs = errors(mail, fixed), errors(mail, learning)
                whole.append([name, f"{len(mail):,}", *costs, gate])
                charts.append(plot(name, mail, fixed, learning))
    print("Cost (false positives / missed spam)\n")
    models = ["Starter", "Those labels alone", "Starter and corrections", "After a refit"]
    print(markdown(["Corpus", "Labels", "Later mail", *models], few))
    if whole:
        heads = ["Corpus", "Messages", "Starter", "Learning", "Refits passed / refused"]
        print(f"\n{markdown(heads, whole)}\n\nPlot: {arguments.plot}")
        arguments.plot.write_text(PAGE.format("".join(charts)))


if __name__ == "__main__":
    main()
