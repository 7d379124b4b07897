"""`spamfilter check` and `spamfilter reload`."""

import click

from spamfilterd.cli.options import model_option, with_settings
from spamfilterd.cli.terminal import note, printable
from spamfilterd.errors import SpamfilterError
from spamfilterd.server.admin import ask_reload
from spamfilterd.settings.load import Settings


@click.command()
@model_option
@with_settings
def check(settings: Settings) -> None:
    """Validate the settings, the lists and the model. Needs no daemon."""
    from spamfilterd.policy.advice import advise
    from spamfilterd.server.reloading import describe, load_state

    state = load_state(settings)
    if state.model.tag_only:
        raise SpamfilterError(
            f"the model in {settings.state_dir} is unusable, so the daemon only tags until it has "
            "retrained: see `spamfilter status`"
        )
    for finding in advise(state.policy):
        note(f"warning: {finding.problem}; {finding.fix}")
    source = settings.config or "no file, so the defaults"
    click.echo(
        printable(f"ok: settings ({source}), {describe(state)}, state in {settings.state_dir}")
    )


@click.command()
@with_settings
def reload(settings: Settings) -> None:
    """Have the daemon take up its changed settings, lists and model file.

    It validates first and changes nothing if there is a fault. No connection is dropped.
    """
    click.echo(printable(str(ask_reload(settings.state_dir))))
