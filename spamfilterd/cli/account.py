"""`spamfilter account`: see the accounts that seem to be stolen, and let them send again."""

import click
import msgspec

from spamfilterd.admin import accounts
from spamfilterd.admin.access import open_store
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.settings.load import Settings


@click.group()
@settings_options
def account() -> None:
    """See and clear the accounts that seem to be stolen."""


@account.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per account.")
@with_settings
def list_accounts(settings: Settings, as_json: bool) -> None:
    """List the suspect accounts, with since when and why."""
    with open_store(settings, note) as store:
        suspects = accounts.suspects(store)
    for suspect in suspects:
        if as_json:
            click.echo(msgspec.json.encode(suspect._asdict()))
        else:
            say(f"{local_time(suspect.since)} {suspect.account}: {suspect.reason}")
    if not suspects:
        note("No account is suspect.")


@account.command()
@click.argument("name")
@with_settings
def clear(settings: Settings, name: str) -> None:
    """Let the account NAME send again. Change its password first."""
    with open_store(settings, note) as store:
        accounts.clear(store, name)
    say(f"Cleared {name}. Its mail that is held already stays in the MTA's queue.")
