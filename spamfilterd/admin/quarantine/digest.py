"""One message to each user, about the mail that was held for them since their last one.

Hosts that share a store never tell of the same copy. A digest that the MTA does not take is tried
again, unless it refused the address for good. Raises SpamfilterError if the route or store fails.
"""

import socket
import time
from datetime import datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP, SMTPUTF8
from email.utils import formatdate, make_msgid

from spamfilterd.admin import sign_in
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.actors import Actor
from spamfilterd.admin.quarantine import copies
from spamfilterd.admin.quarantine.copies import HeldCopy
from spamfilterd.admin.quarantine.route import (
    PASS_SECONDS,
    RecipientRefused,
    Refused,
    Submission,
    route_for,
)
from spamfilterd.base.pages import render
from spamfilterd.mail import addresses
from spamfilterd.store import quarantine, tokens
from spamfilterd.store.quarantine import HELD, Filter

MAX_LISTED = 50


def last_due(hour: int) -> float:
    """When the local clock last struck this hour."""
    now = datetime.now()
    today = now.replace(hour=hour, minute=0, second=0, microsecond=0)
    return (today if today <= now else today - timedelta(days=1)).timestamp()


def send_all(store: OpenStore, until: float) -> int:
    """Write to those who have had untold mail since before `until`. Returns how many they were."""
    with store.database.read() as connection:
        owners = quarantine.owners_due_a_digest(connection, until)
    sent, problem = 0, None
    for owner in owners:
        try:
            sent += _send(store, owner)
        except RecipientRefused as error:
            store.notify(f"no digest for {owner}: {error}")
        except Refused as error:  # perhaps only this one's, so the others get their turn
            problem = error
    if problem:
        raise problem
    return sent


def _send(store: OpenStore, owner: str) -> bool:
    with store.database.read() as connection:
        rows = quarantine.find(connection, Filter(owner, [HELD], in_digest=False))
    if not rows:
        return False
    held = list(map(copies.decoded, rows))
    # With any other address, the MTA might send the link to someone else.
    if "@" not in owner or not addresses.is_plain_address(owner):
        _claim(store, owner)
        return False
    with Submission(route_for(store.settings, held[0].details.mta)) as submission:
        try:
            submission.begin("", owner)  # no sender, so it can cause no bounce and no reply
        except RecipientRefused:
            _claim(store, owner)
            raise
        content = compose(store, owner, held)
        with store.database.write_quietly() as connection:
            token = tokens.issue(connection, "pass", owner, PASS_SECONDS)
        submission.send(token, content)
        if not (claimed := _claim(store, owner, held)):
            submission.abandon()  # another host was quicker
            return False
        try:
            submission.finish()
        except Refused as error:
            if error.is_permanent:
                raise RecipientRefused(str(error)) from None
            with store.database.write_quietly() as connection:
                quarantine.keep_for_next_digest(connection, claimed)
            raise
    return True


def _claim(store: OpenStore, owner: str, held: list[HeldCopy] | None = None) -> list[str]:
    until = held[0].time if held else time.time()
    with store.database.write_quietly() as connection:
        return quarantine.claim_for_digest(connection, owner, until)


def compose(store: OpenStore, owner: str, held: list[HeldCopy]) -> bytes:
    """The likeliest mistakes, which have the lowest scores, come first."""
    settings, domain = store.settings, addresses.domain_of(owner)
    link = ""
    if settings.console_url:  # the console's own address means nothing on a user's machine
        link = sign_in.make_link(store, Actor(owner, owner), sign_in.DIGEST_LINK_SECONDS)
    title = f"{len(held):,} message{'s were' if len(held) > 1 else ' was'} held as spam"
    context = {
        "title": title,
        "owner": owner,
        "listed": sorted(held, key=lambda copy: copy.details.score)[:MAX_LISTED],
        "more": max(len(held) - MAX_LISTED, 0),
        "link": link,
        "link_hours": sign_in.DIGEST_LINK_SECONDS // 3600,
        "days": f"{settings.quarantine_days:g}",
        "contact": settings.digest_from or f"postmaster@{domain}",
    }
    message = EmailMessage(SMTP if owner.isascii() else SMTPUTF8)
    message["From"] = f"Spam filter <{context['contact']}>"
    message["To"], message["Subject"] = owner, title
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=socket.gethostname())
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(render("digest.txt", **context), cte="quoted-printable")
    message.add_alternative(render("digest.html", **context), "html", cte="quoted-printable")
    return message.as_bytes()
