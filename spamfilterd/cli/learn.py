"""`spamfilter learn`. A user's IMAP move waits for it, so it only passes mail to the daemon."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

import click

from spamfilterd.base.control import NotRunning
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.parallel import in_batches
from spamfilterd.cli.options import user_option, with_settings
from spamfilterd.cli.terminal import Problems, note, say
from spamfilterd.learning.teaching import MAX_BATCH, LabelChange, LessonReply, Verb, teach
from spamfilterd.mail.limits import MAX_MESSAGE_BYTES
from spamfilterd.mailboxes.files import Stored, read_mailboxes
from spamfilterd.settings.load import Settings

BATCH_BYTES = 4 << 20

Send = Callable[[list[bytes]], LessonReply]


@click.command(short_help="Teach messages as spam or ham, or forget them.")
@click.argument("verb", type=click.Choice(["spam", "ham", "forget"], case_sensitive=False))
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@user_option("NAME", "Whose label this is. It acts on their own mail.")
@click.option(
    "--attached", is_flag=True, help="Each message is a report: label what is attached to it."
)
@with_settings
def learn(
    settings: Settings, verb: Verb, paths: tuple[str, ...], user: str | None, attached: bool
) -> None:
    """Label messages as spam or ham, or erase them from the store and the model.

    A PATH is a message, a folder, a Maildir or an mbox; none, or -, is standard input. Success
    means that the labels are safely stored. Each score is printed as it was and as it is now.
    """
    problems, notes = Problems(), {}
    send: Send = functools.partial(teach, settings.state_dir, verb, user=user)
    found = _learnable(read_mailboxes(paths, problems), problems)
    if attached:
        found = _attached_to(found, problems)
    with contextlib.ExitStack() as stack:
        for batch, _ in in_batches(found, lambda one: len(one.raw), MAX_BATCH, BATCH_BYTES):
            mail = [stored.raw for stored in batch]
            try:
                reply = send(mail)
            except NotRunning:
                send = stack.enter_context(_without_daemon(settings, verb, user))
                reply = send(mail)
            notes.update(dict.fromkeys(reply.notes))
            for stored, outcome in zip(batch, reply.outcomes, strict=True):
                if outcome.refusal:
                    problems(f"{stored.source}: {outcome.refusal}")
                else:
                    say(f"{stored.source}: {_describe(verb, outcome)}")
    for text in notes:
        note(text)
    problems.exit_if_any()


def _describe(verb: Verb, outcome: LabelChange) -> str:
    if outcome.agrees:
        deed = f"nothing to learn, since we had delivered it as {verb}"
    elif verb == "forget":
        deed = "forgotten" if outcome.changed else "no label to forget"
    else:
        deed = f"learnt as {verb}" if outcome.changed else f"already learnt as {verb}"
    return f"{deed}, score {outcome.before:.1f} -> {outcome.after:.1f}"


def _learnable(mail: Iterable[Stored], problems: Problems) -> Iterator[Stored]:
    for stored in mail:
        if len(stored.raw) > MAX_MESSAGE_BYTES:
            problems(f"{stored.source}: it is larger than {MAX_MESSAGE_BYTES >> 20} MiB")
        else:
            yield stored


def _attached_to(reports: Iterable[Stored], problems: Problems) -> Iterator[Stored]:
    from spamfilterd.mailboxes.forwarded import attached_messages  # slow to import

    for report in reports:
        if not (messages := attached_messages(report.raw)):
            problems(
                f"{report.source}: no message is attached to it; forward mail as an attachment"
            )
        for number, raw in enumerate(messages, 1):
            yield Stored(f"{report.source}#{number}", raw)


@contextlib.contextmanager
def _without_daemon(settings: Settings, verb: Verb, user: str | None) -> Iterator[Send]:
    """Do the learner's work here. No store is made, or a mistyped folder would swallow labels."""
    from spamfilterd.admin.access import open_store
    from spamfilterd.admin.labels import DirectTeaching
    from spamfilterd.store.database import store_exists

    if not store_exists(settings):
        raise SpamfilterError(
            f"no daemon is running on the state directory {settings.state_dir}, and it holds no "
            "store: start spamfilterd, or give its --state-dir"
        )
    note("The daemon is not running, so this writes to the store itself.")
    with open_store(settings, note) as store:
        yield functools.partial(DirectTeaching(store).teach, verb, user=user)
        store.settle()
