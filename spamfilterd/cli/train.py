"""`spamfilter train`: fit a model to labelled mail, for a file or for the store."""

import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.site import Site
from spamfilterd.cli.labelled import require_writable, with_sources
from spamfilterd.cli.options import with_settings, with_trusted_verifiers
from spamfilterd.cli.terminal import note, say, with_progress
from spamfilterd.evaluation.held_out import describe_training
from spamfilterd.evaluation.summary import describe_model
from spamfilterd.mailboxes.sources import Labelled, Sources
from spamfilterd.model.file import save_model
from spamfilterd.settings.load import Settings
from spamfilterd.training.methods import APPLIES_TO, CLASSIC, HASHED, Trainer, TrainingMail
from spamfilterd.training.survey import survey
from spamfilterd.training.verifiers import VerifierNames

MAX_RATE = 0.05


def _rate(context: click.Context, option: click.Parameter, text: str) -> float:
    """A bare 0.1 could mean 10% or 0.1%; the upper bound refuses it."""
    number = re.fullmatch(r"\s*(\d*[.,]?\d+(?:[eE]-\d+)?)\s*(%?)\s*", text)
    rate = float(number[1].replace(",", ".")) / (100 if number[2] else 1) if number else 0
    if not 0 < rate <= MAX_RATE:
        raise click.BadParameter(f"give a rate above 0 and up to {MAX_RATE:.0%}, as 0.1% or 0.001")
    return rate


@click.command(short_help="Train a model on mailboxes.", context_settings={"show_default": True})
@with_sources
@click.option(
    "--output",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Write the model here and touch nothing else. "
    "Without it, the mail is stored, and the model is used unless it does worse.",
)
@click.option(
    "--algorithm", type=click.Choice(HASHED + CLASSIC, case_sensitive=False), default="nbsvm"
)
@click.option("--body-only", is_flag=True, help="Use no header evidence but the Subject.")
@click.option(
    "--false-positives",
    default="0.1%",
    metavar="RATE",
    callback=_rate,
    help="The share of later ham that may score 5 or more, as 0.1% or 0.001.",
)
@click.option(
    "--smoothing",
    type=click.Choice(["add-one", "lidstone", "absolute-discount"]),
    default="add-one",
    help="For classic-nb.",
)
@click.option(
    "--unseen-words",
    type=click.Choice(["ignore", "singletons"]),
    default="ignore",
    help="For classic-nb: ignore new words, or weigh them like words seen once.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the classic methods' splits."
)
@click.option("--dry-run", is_flag=True, help="Only show counts and dates per folder.")
@with_settings
@with_trusted_verifiers
def train(
    settings: Settings, sources: Sources, output: Path | None, dry_run: bool, **choices: Any
) -> None:
    """Train a model on labelled mail, and show how it does on mail held out.

    A PATH is a message, a folder, a Maildir, a dbox or an mbox, - for standard input, or
    imaps://user@host/Folder. Junk, Trash, Sent and Drafts beneath a ham path are left out.
    A FOLDER holds both classes: it is a user's whole mailbox, as in /var/vmail/*/*/Maildir, where
    Junk is the spam; or its files' names start with HAM. and SPAM.
    """
    _refuse_idle_options(choices["algorithm"])
    site = Site(settings)
    verifiers = VerifierNames(site)
    if dry_run:
        _show_folders(verifiers.watch(sources.read(needs_both_classes=False)))
        _suggest(verifiers)
        return
    require_writable(output)
    began = time.monotonic()
    mail = with_progress(verifiers.watch(sources.read()), "Reading")
    if output:
        model = Trainer(site, choices).fit(TrainingMail(item.raw, item.spam) for item in mail)
        save_model(model, output)
        passed, summary = True, f"Wrote {output} in {time.monotonic() - began:.1f} s"
    else:
        from spamfilterd.admin.bulk import train_into_store

        model, passed, _, summary = train_into_store(settings, mail, choices, note)
    for line in (describe_model(model), *describe_training(model.info), summary):
        say(line)
    _suggest(verifiers)
    if not passed:
        raise click.exceptions.Exit(1)


def _suggest(verifiers: VerifierNames) -> None:
    for suggestion in verifiers.suggestions():
        note(suggestion)


def _refuse_idle_options(algorithm: str) -> None:
    context = click.get_current_context()
    for name, algorithms in APPLIES_TO.items():
        given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if given and algorithm not in algorithms:
            flag = name.replace("_", "-")
            raise SpamfilterError(f"--{flag} is for {', '.join(algorithms)}, not for {algorithm}")


def _show_folders(mail: Iterable[Labelled]) -> None:
    folders = survey(with_progress(mail, "Reading"))
    totals = [0, 0]
    width = max((len(folder.dates()) for folder in folders.values()), default=0)
    for (spam, name), folder in folders.items():
        say(f"{'spam' if spam else 'ham':4} {folder.messages:9,}  {folder.dates():{width}}  {name}")
        totals[spam] += folder.messages
    say(f"{totals[0]:,} ham and {totals[1]:,} spam would be learnt. Nothing was changed.")
