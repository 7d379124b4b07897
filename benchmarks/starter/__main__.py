"""Rebuild the starter model."""

import argparse
from pathlib import Path

from benchmarks.starter.build import build_starter
from benchmarks.starter.sources import MODELS, read_samples
from spamfilterd.model.file import save_model


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/build-starter", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of the unpacked corpora")
    parser.add_argument("--without", action="append", default=[], metavar="SOURCE")
    parser.add_argument("--output", type=Path, default=MODELS / "starter.model", metavar="FILE")
    arguments = parser.parse_args()
    samples = read_samples(arguments.corpora)
    sources = sorted({one.example.source for one in samples})
    if unknown := set(arguments.without) - set(sources):
        parser.error(f"no source {unknown.pop()}; there are {', '.join(sources)}")
    model = build_starter([one for one in samples if one.example.source not in arguments.without])
    save_model(model, arguments.output)
    print(f"{arguments.output}: {model.id}, {model.info.ham:,} ham and {model.info.spam:,} spam")


if __name__ == "__main__":
    main()
