"""Sites on a starter that never saw the mail they are tested on, and how their errors are shown."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.starter.build import build_starter
from benchmarks.starter.sources import Sample, read_samples
from spamfilterd.evaluation.metrics import Scores, confusion
from spamfilterd.model.file import save_model
from tests.support.learning import Site

NEWSLETTERS = ("campaign-letters", "tech-newsletters", "german-newsletters")
PHISHING = "nazario-phishing"
# The sources that each starter is built without.
LEFT_OUT = {
    "spamassassin": ("spamassassin",),
    "nvdimm": ("nvdimm",),
    "enron": ("enron",),
    "modern": (*NEWSLETTERS, PHISHING, "glitchy-spam", "list-usrp"),
}


def parser_for(module: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.learning.{module}", description=description
    )
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--starters", type=Path, help="keep the starters here, and use them again")
    return parser


@cache
def _samples(corpora: Path) -> list[Sample]:
    return read_samples(corpora)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def starter_without(name: str, arguments: argparse.Namespace) -> Path:
    path = (arguments.starters or Path(_scratch().name)) / f"without-{name}.model"
    if not path.exists():
        samples = _samples(arguments.corpora)
        kept = [one for one in samples if one.example.source not in LEFT_OUT[name]]
        save_model(build_starter(kept), path)
    return path


@contextmanager
def site_on(starter: Path, **learning: object) -> Iterator[Site]:
    with ExitStack() as stack:
        stack.enter_context(mock.patch("spamfilterd.model.file.shipped_file", lambda _: starter))
        stack.enter_context(redirect_stdout(sys.stderr))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = Site(folder, settings={"trusted_verifiers": ("corpus.invalid",)}, **learning)
        stack.enter_context(site.database)
        yield site


def errors(spam: Sequence[bool], scores: Scores | Sequence[float]) -> str:
    """The cost, with the false positives and the missed spam."""
    is_spam, scores = np.array(spam), np.array(scores)
    counts = confusion(scores[~is_spam], scores[is_spam], 5.0)
    return f"{counts.cost:,} ({counts.false_positives} / {counts.missed})"
