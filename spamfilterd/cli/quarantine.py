"""`spamfilter quarantine`: see, release and delete held mail."""

import sys
import time
from collections.abc import Callable

import click
import msgspec

from spamfilterd.admin.access import OpenStore, open_store
from spamfilterd.admin.actors import this_admin
from spamfilterd.admin.quarantine import copies, releasing
from spamfilterd.admin.quarantine.copies import HeldCopy
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.cli.options import settings_options, with_settings
from spamfilterd.cli.status import local_time
from spamfilterd.cli.terminal import note, say
from spamfilterd.mail.message import read_message
from spamfilterd.settings.load import Settings
from spamfilterd.store.quarantine import HELD, REJECTED, STATES, UNCONFIRMED

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@click.group()
@settings_options
def quarantine() -> None:
    """See, release and delete held and rejected mail.

    An ID is a copy's own, or a history or queue id if the message had one recipient.
    """


@quarantine.command("list")
@click.option("--to", "recipient", default="", metavar="ADDRESS", help="Only this user's.")
@click.option("--all", "everything", is_flag=True, help="Released mail too.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object per copy.")
@with_settings
def list_copies(settings: Settings, recipient: str, everything: bool, as_json: bool) -> None:
    """List the copies, one for each recipient, oldest first."""
    states = STATES if everything else (HELD, UNCONFIRMED, REJECTED)
    with open_store(settings, note) as store:
        found = copies.listed(store, this_admin(), states, recipient)
    for copy in reversed(found):
        details = copy.details
        if as_json:
            click.echo(msgspec.json.encode(_as_json(copy)))
        else:
            say(
                f"{copy.id}  {local_time(copy.time)}  {copy.state:8} {details.score:6.1f}  "
                f"{details.author or '<>'} -> {copy.recipient}  {details.subject}"
            )
    if not found:
        whose = f" for {recipient}" if recipient else ""
        hint = " --to takes a whole address." if recipient and not _is_whole(recipient) else ""
        note(f"Nothing is held{whose}.{hint}")


@quarantine.command()
@click.argument("name", metavar="ID")
@click.option("--raw", is_flag=True, help="Print the message itself, for a file or a pipe.")
@with_settings
def show(settings: Settings, name: str, raw: bool) -> None:
    """Show a message's details and its text."""
    with open_store(settings, note) as store:
        copy = copies.one(store, this_admin(), name)
        content = copies.content(store, copy)
    if raw and not sys.stdout.isatty():
        click.echo(content, nl=False)
        return
    if not raw:
        for key, value in {**_as_json(copy), "time": local_time(copy.time)}.items():
            say(f"{key + ':':11} {', '.join(value) if isinstance(value, tuple) else value}")
        message = read_message(content)
        for media_type, file_name in message.attachments:
            say(f"{'attached:':11} {file_name} ({media_type})")
        say()
    for line in (content.decode(errors="replace") if raw else message.whole_text).splitlines():
        say(line.expandtabs())


@quarantine.command()
@_ids
@click.option("--learn", is_flag=True, help="Also teach it as ham.")
@click.option("--allow", is_flag=True, help="Also allow its sender, for that recipient.")
@click.option("--again", is_flag=True, help="Even if it may have been delivered already.")
@with_settings
def release(
    settings: Settings, ids: tuple[str, ...], learn: bool, allow: bool, again: bool
) -> None:
    """Deliver each copy to its recipient's inbox."""

    def release_one(store: OpenStore, copy: HeldCopy) -> None:
        releasing.release(store, this_admin(), copy, again)
        say(f"Released {copy.id} to {copy.recipient}.")
        if learn:
            say(releasing.teach(store, this_admin(), copy, spam=False))
        if allow:
            say(releasing.allow_sender(store, this_admin(), copy))

    _for_each(settings, ids, release_one)


@quarantine.command()
@_ids
@with_settings
def delete(settings: Settings, ids: tuple[str, ...]) -> None:
    """Delete each copy for good."""

    def delete_one(store: OpenStore, copy: HeldCopy) -> None:
        copies.delete(store, this_admin(), copy)
        say(f"Deleted {copy.id}, which was for {copy.recipient}.")

    _for_each(settings, ids, delete_one)


@quarantine.command()
@with_settings
def digest(settings: Settings) -> None:
    """Tell each user now of the held mail that no digest has listed yet."""
    from spamfilterd.admin.quarantine.digest import send_all  # slow to import

    with open_store(settings, note) as store:
        say(f"Digests sent: {send_all(store, time.time())}")


def _is_whole(address: str) -> bool:
    """`history --to` finds a part of an address, so admins try that here too."""
    return "@" in address.strip("@")


def _for_each(
    settings: Settings, ids: tuple[str, ...], act: Callable[[OpenStore, HeldCopy], None]
) -> None:
    """One that fails does not stop the others."""
    has_failed = False
    with open_store(settings, note) as store:
        for name in ids:
            try:
                act(store, copies.one(store, this_admin(), name))
            except SpamfilterError as error:
                note(f"Error: {error}")
                has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)


def _as_json(copy: HeldCopy) -> dict[str, object]:
    details = copy.details
    return {
        "id": copy.id,
        "time": copy.time,
        "state": copy.state,
        "from": details.author,
        "to": copy.recipient,
        "subject": details.subject,
        "score": round(details.score, 2),
        "rule": details.rule,
        "tests": details.tests,
        "sender": details.envelope.sender,
        "client": details.envelope.client,
        "size": copy.size,
        "queue_id": copy.queue_id,
        "history_id": details.history_id,
    }
