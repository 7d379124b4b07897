"""`spamfilter check`, `reload` and `health`."""

import contextlib
import os
from pathlib import Path

import click

from spamfilterd.admin.daemon import ask_reload, ask_running
from spamfilterd.admin.milter_client import probe
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.options import FLAGS, model_option, settings_options, with_settings
from spamfilterd.cli.terminal import note, printable
from spamfilterd.settings.load import Settings, load_settings


@click.command()
@model_option
@with_settings
def check(settings: Settings) -> None:
    """Validate the settings, the lists, the rules and the model. Needs no daemon."""
    from spamfilterd.admin.doctor.advice import advise
    from spamfilterd.server.milter import pymilter
    from spamfilterd.server.reloading import check_store, describe, describe_store, load_engine

    if settings.milter_engine == "pymilter":
        pymilter.load()
    engine = load_engine(settings)
    check_store(settings)
    if engine.model.tag_only:
        raise SpamfilterError(
            f"the model in {settings.state_dir} is unusable, so the daemon only tags until it has "
            "retrained: see `spamfilter status`"
        )
    for finding in advise(engine):
        note(f"warning: {finding.problem}; {finding.fix}")
    source = settings.config or "no file, so the defaults"
    click.echo(
        printable(f"ok: settings ({source}), {describe(engine)}, {describe_store(settings)}")
    )


@click.command(short_help="Apply changed settings to the running daemon.")
@settings_options
def reload() -> None:
    """Have the daemon take up its changed settings, lists and model file.

    It validates first and changes nothing if there is a fault. No connection is dropped.
    """
    flags = click.get_current_context().meta.get(FLAGS, {})
    try:
        state_dir = load_settings(**flags).state_dir
    except SpamfilterError:
        # The daemon should meet the fault too, for its log and its alert, if we can tell which.
        if "state_dir" in flags or not ("config" in flags or os.environ.get("SPAMFILTERD_CONFIG")):
            with contextlib.suppress(SpamfilterError):
                ask_reload(load_settings(**flags | {"config": Path(os.devnull)}).state_dir)
        raise
    click.echo(printable(str(ask_reload(state_dir))))


@click.command()
@with_settings
def health(settings: Settings) -> None:
    """Fail unless the running daemon scores a probe. For a container's health check."""
    address = ask_running(settings.state_dir).socket
    if problem := probe(address):
        raise SpamfilterError(f"a probe through {address} failed: {problem}")
    click.echo("ok")
