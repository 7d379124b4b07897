"""Build the starter model, and measure it on sources of mail that it never saw.

models/README.md gives the method and the credits.
"""

import argparse
import random
import time
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from functools import cache
from pathlib import Path

from spamfilterd.base.parallel import ordered_map
from spamfilterd.mail.message import read_message
from spamfilterd.model.file import save_model
from spamfilterd.model.linear import Model, ModelInfo
from spamfilterd.training.calibration import REJECT_MARGIN, Thresholds, in_points
from spamfilterd.training.examples import Example, make_example
from spamfilterd.training.linear import fit_margin, labels, margins, statistics

MODELS = Path(__file__).parents[1] / "models"
COMMERCIAL = ("shipping-notices", "maintenance-notices", "wrapped-newsletters", "wrapped-templates")
# Every nth message is fitted, so that no one list or campaign outweighs the rest.
STEPS = {
    "enron": 6, "nvdimm": 4, "list-usrp": 4, "list-blinux": 2, "sisimai-bounces": 2, "cwl-spam": 3,
}  # fmt: skip
CLEARANCE = 0.02  # between the highest left-out commercial message and the threshold
INVENTED_COPIES = 3
_OFFICE = "application/vnd.openxmlformats-officedocument"
FILE_TYPES = {
    "jpg": "image/jpeg", "png": "image/png", "pdf": "application/pdf", "zip": "application/zip",
    "ics": "text/calendar", "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "docx": f"{_OFFICE}.wordprocessingml.document",
}  # fmt: skip

Mail = tuple[str, bytes, bool]  # source, message, is spam


def corpus_mail(corpora: Path) -> Iterator[Mail]:
    for folder in ("spamassassin/train", "enron/train", "nvdimm/train", "modern"):
        paths = sorted((corpora / folder).glob("*am/*"))
        if not paths:
            raise SystemExit(f"no mail in {corpora / folder}: give the unpacked corpora's folder")
        for path in paths:
            source = path.name.rpartition("-")[0] or folder.partition("/")[0]
            yield source, path.read_bytes(), path.parent.name == "spam"


def invented_mail() -> Iterator[Mail]:
    """Each `subject | body | file` a few times, with different footers, which phishing copies."""
    chance = random.Random(0)
    lines = {path.stem: path.read_text("utf-8").splitlines() for path in MODELS.glob("invented/*")}
    for label, footer_share in (("ham", 1.0), ("spam", 0.25)):
        for line in lines[label] * INVENTED_COPIES:
            subject, body, *files = map(str.strip, line.split("|"))
            words = body.split()
            is_english = sum(map(str.isascii, words)) > 0.93 * len(words)
            if is_english and len(words) > 20 and chance.random() < footer_share:
                body += " " + chance.choice(lines["footers"])
            message = EmailMessage()
            message["Subject"] = subject
            message.set_content(body, chance.choice(["html", "html", "plain"]))
            for name in files:
                media_type = FILE_TYPES[name.rpartition(".")[2]].split("/")
                message.add_attachment(b"", *media_type, filename=name)
            yield "invented", bytes(message), label == "spam"


def read_sources(corpora: Path) -> dict[str, list[Example]]:
    """Without header evidence: each source has one class, so headers would give it away."""
    sources: dict[str, list[Example]] = {}
    for mail in (corpus_mail(corpora), invented_mail()):
        for example in ordered_map(
            lambda item: make_example(item[0], read_message(item[1]), item[2], body_only=True),
            mail,
            lambda item: len(item[1]),
        ):
            sources.setdefault(example.source, []).append(example)
    return sources


def builder(sources: dict[str, list[Example]]) -> Callable[[frozenset[str]], Model]:
    """A function from the sources to leave out, of fitting and of the threshold, to a starter."""

    def chosen(without: frozenset[str]) -> list[Example]:
        kept = (name for name in sources if name not in without)
        return [example for name in kept for example in sources[name][:: STEPS.get(name, 1)]]

    def fit(without: frozenset[str]) -> Model:
        # Naive Bayes scales the features but adds no weights: it takes all commerce for spam.
        # The threshold is far out already, so a bias towards ham would only let short scams by.
        examples = chosen(without)
        return fit_margin(examples, "svm", statistics(examples, "nbsvm"), svm_bias=0)

    @cache
    def highest(without: frozenset[str]) -> dict[str, float]:
        model = fit(without)
        return {name: margins(model, sources[name]).max() for name in without if name in COMMERCIAL}

    def build(without: frozenset[str]) -> Model:
        unseen = [highest(without | {name})[name] for name in COMMERCIAL if name not in without]
        threshold = float(max(unseen)) + CLEARANCE
        spam = labels(chosen(without))
        info = ModelInfo("nbsvm", time.time(), int((~spam).sum()), int(spam.sum()))
        return in_points(fit(without), Thresholds(threshold, threshold + REJECT_MARGIN), info)

    return build


def left_out_in_turn(corpora: Path) -> dict[str, list[float]]:
    """The points of each `modern` source's messages, from a starter built without that source."""
    sources = read_sources(corpora)
    build = builder(sources)
    modern = (name for name in sources if "-" in name)
    return {name: margins(build(frozenset({name})), sources[name]).tolist() for name in modern}


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild the starter model.")
    parser.add_argument("corpora", type=Path, help="the folder of the unpacked corpora")
    parser.add_argument("--without", action="append", default=[], metavar="SOURCE")
    parser.add_argument("--output", type=Path, default=MODELS / "starter.model")
    arguments = parser.parse_args()
    sources = read_sources(arguments.corpora)
    if unknown := set(arguments.without) - set(sources):
        parser.error(f"no source {unknown.pop()}; there are {', '.join(sources)}")
    model = builder(sources)(frozenset(arguments.without))
    save_model(model, arguments.output)
    print(f"{arguments.output}: {model.id}, {model.info.ham:,} ham and {model.info.spam:,} spam")


if __name__ == "__main__":
    main()
