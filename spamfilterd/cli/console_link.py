"""`spamfilter console-link`: sign an admin or a user in to the console."""

import click

from spamfilterd.admin import sign_in
from spamfilterd.admin.access import open_store
from spamfilterd.admin.actors import note_change, this_admin, user_actor
from spamfilterd.cli.options import with_settings
from spamfilterd.cli.terminal import note, say
from spamfilterd.settings.load import Settings


@click.command("console-link")
@click.option("--user", metavar="ADDRESS", help="For this user, who sees only their own mail.")
@click.option("--revoke", is_flag=True, help="End all of their links and sessions instead.")
@with_settings
def console_link(settings: Settings, user: str | None, revoke: bool) -> None:
    """Print a link that signs you in to the console as an admin. It works once."""
    holder = this_admin() if user is None else user_actor(user)
    with open_store(settings, note) as store:
        if revoke:
            say(f"Links and sessions ended: {sign_in.revoke(store, holder)}")
            note_change(store, this_admin(), f"ended the links and sessions of {holder.name}")
            return
        link = sign_in.make_link(store, holder)
        note_change(store, this_admin(), f"made a link for {holder.name}")
    note(f"For {holder.name}. It works once, within {sign_in.LINK_SECONDS // 60} minutes.")
    say(link)
