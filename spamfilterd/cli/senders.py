"""`spamfilter senders`: the allow and block entries that are kept in the store."""

import click
import msgspec

from spamfilterd.admin import lists
from spamfilterd.admin.access import open_store
from spamfilterd.admin.actors import this_admin
from spamfilterd.cli.options import settings_options, user_option, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.settings.load import Settings


@click.group()
@settings_options
def senders() -> None:
    """Allow and block senders, for everybody or for one user.

    These are the entries of the console's Senders page, and of `quarantine release --allow`. They
    count at once, beside the lists in the settings. An ENTRY is an address, a domain or a network.
    """


@senders.command("list")
@user_option("ADDRESS", "Only this user's.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per entry.")
@with_settings
def list_entries(settings: Settings, user: str | None, as_json: bool) -> None:
    """List the entries, with who made each and when."""
    with open_store(settings, note) as store:
        found = lists.entries(store, this_admin(), user)
    for entry in found:
        if as_json:
            click.echo(msgspec.json.encode(entry._asdict()))
        else:
            say(f"{local_time(entry.made)} {entry.made_by}: {lists.effect(entry)}")
    if not found:
        note("There is no such entry in the store. The lists in the settings are not shown here.")


@senders.command()
@click.argument("entry")
@user_option("ADDRESS", "For this user's mail alone.")
@click.option("--unverified", is_flag=True, help="Even if the sender cannot be verified.")
@with_settings
def allow(settings: Settings, entry: str, user: str | None, unverified: bool) -> None:
    """Let mail from ENTRY through, whatever it says."""
    with open_store(settings, note) as store:
        added = lists.add(
            store, this_admin(), entry, blocked=False, owner=user, unverified=unverified
        )
    say(lists.effect(added))


@senders.command()
@click.argument("entry")
@user_option("ADDRESS", "For this user's mail alone.")
@with_settings
def block(settings: Settings, entry: str, user: str | None) -> None:
    """Treat all mail from ENTRY as spam."""
    with open_store(settings, note) as store:
        added = lists.add(store, this_admin(), entry, blocked=True, owner=user)
    say(lists.effect(added))


@senders.command()
@click.argument("entry")
@user_option("ADDRESS", "The user whose entry it is.")
@with_settings
def remove(settings: Settings, entry: str, user: str | None) -> None:
    """Take ENTRY off the list that it is on."""
    with open_store(settings, note) as store:
        lists.remove(store, this_admin(), entry, user)
    say(f"Removed {entry} for {user or 'everybody'}")
