"""Print every accuracy target beside what is measured and the best rival, as Markdown.

Intervals are 95% bootstrap intervals. The rivals need root and Debian's bogofilter,
debootstrap, spamassassin, spamd and spamc; their scores are kept for later runs.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.accuracy import classic, default_model, starter_model
from benchmarks.accuracy.common import markdown
from benchmarks.starter.sources import read_samples
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.terminal import note

PARTS = ("default", "classic", "starter")
VERDICTS = {True: "yes", False: "**no**", None: ""}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder that holds the unpacked corpora")
    parser.add_argument("--only", choices=PARTS, action="append", help="run only these parts")
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/spamfilterd-benchmarks",
        help="where the rivals' scores are kept",
    )
    arguments = parser.parse_args()
    corpora, cache = arguments.corpora, None if arguments.no_rivals else arguments.cache
    parts = arguments.only or PARTS
    samples = read_samples(corpora) if {"default", "starter"} & set(parts) else []
    sections = []
    if "default" in parts:
        sections.append(default_model.measure(corpora, samples, cache, note))
    if "classic" in parts:
        sections.append(classic.measure(corpora, note))
    if "starter" in parts:
        sections.append(starter_model.measure(samples, note))
    rows = [
        [check.name, check.target, check.measured, check.rival, VERDICTS[check.met]]
        for section in sections
        for check in section.checks
    ]
    targets = markdown(["Check", "Target", "Measured", "Best rival", "Met"], rows)
    print("### Targets", targets, *(section.details for section in sections), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except SpamfilterError as error:
        sys.exit(f"Error: {error}")
