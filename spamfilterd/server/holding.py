"""A worker's side of the quarantine: it hands mail to the learner, and checks passes.

Both wait at most WAIT_SECONDS, on threads that start only when first needed, so other mail goes on
meanwhile. Both raise SpamfilterError, and `hold` returns only once the message is durable.
"""

import asyncio
import hashlib
import re
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from typing import TypeVar

import msgspec

from spamfilterd.base import control, log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.site import Site
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.held_mail import PASS_FIELD, Details, HoldRequest
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import split_headers
from spamfilterd.protocols.result import ScanResult
from spamfilterd.server import forged, process
from spamfilterd.server.spool import Spool

WAIT_SECONDS = 10.0
COMMIT_SECONDS = 2.0  # of those, for the learner to commit what it has begun
MAX_SHOWN_CHARS = 300
PASS_NAME = PASS_FIELD.lower().encode()
_SIGNATURE = b"dkim-signature"
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_FIELD_START = re.compile(rb"(?<=\r\n)(?![ \t])")
_NOT_IN_NAME = re.compile(r"[^\w.:\[\]-]", re.ASCII)

Result = TypeVar("Result")
_threads = ThreadPoolExecutor(2, "holding", initializer=process.use_any_core)


async def hold(
    engine: Engine, spool: Spool, envelope: Envelope, result: ScanResult, queue_id: str, mta: str
) -> None:
    if not spool.is_whole:
        raise SpamfilterError("it was too large to keep, or the disk is full")
    if not envelope.recipients or not all(map(_is_usable, envelope.recipients)):
        raise SpamfilterError("a recipient's address could not be used to release it")
    deadline = time.time() + WAIT_SECONDS - COMMIT_SECONDS

    def store() -> None:
        raw, verdict = b"".join(spool.chunks()), result.verdict
        assert verdict
        is_rejected = verdict.action == "reject"
        sender = envelope.sender if _is_usable(envelope.sender) else ""
        details = Details(
            envelope=msgspec.structs.replace(envelope, sender=sender, recipients=[]),
            mta=mta,
            history_id=result.id,
            author=_shown(result.author),
            author_name=_shown(result.author_name),
            subject=_shown(result.subject),
            score=verdict.score,
            rule=verdict.rule,
            tests=verdict.tests,
            facts=result.known_facts or Facts(),
            needs_admin=is_rejected or verdict.rule.startswith("rule"),
        )
        request = HoldRequest(
            details=details,
            recipients=envelope.recipients,
            queue_id=queue_id,
            checksum=hashlib.sha256(f"{sender}\n".encode() + raw).hexdigest(),
            is_rejected=is_rejected,
            deadline=deadline,
        )
        content = _trace_fields(envelope, result, queue_id) + _cleaned(engine.site, raw)
        _ask(engine, {"do": "hold", "request": request}, content)

    await _on_thread(store)


async def spend_pass(engine: Engine, token: bytes, envelope: Envelope) -> bool:
    """Whether we sent this message ourselves, to this one recipient. True once for each token."""
    if len(envelope.recipients) != 1 or not re.fullmatch(rb"\s*[\w-]{43}\s*", token):
        return False
    fields = {"do": "pass", "token": token.strip().decode(), "to": envelope.recipients[0]}
    return bool((await _on_thread(lambda: _ask(engine, fields)))["valid"])


def removals_after_pass(spool: Spool) -> list[tuple[str, int]]:
    """The pass itself, and what earlier milters have put above it that must not stay.

    A signer takes mail from loopback for the site's own, and would vouch for a released forgery.
    Another spam filter's verdict would send it to Junk.
    """
    names = [name for name, _ in split_headers(spool.contents())[0]]
    added = names[: names.index(PASS_NAME) + 1] if PASS_NAME in names else [PASS_NAME]
    doomed = [name for name in added if name.startswith((_SIGNATURE, b"x-spam"))]
    numbered = [(name.decode(), doomed[: at + 1].count(name)) for at, name in enumerate(doomed)]
    return numbered[::-1]


def _shown(text: str) -> str:
    return text[:MAX_SHOWN_CHARS].encode(errors="replace").decode()  # JSON has no lone surrogates


def _is_usable(address: str) -> bool:
    return address.isprintable() and _UNDECODED not in address


def _ask(engine: Engine, fields: control.Fields, payload: bytes = b"") -> control.Fields:
    return control.ask_learner(engine.settings.state_dir, fields, payload, WAIT_SECONDS)


async def _on_thread(work: Callable[[], Result]) -> Result:
    future = asyncio.wrap_future(_threads.submit(work))
    if not (await asyncio.wait([future], timeout=WAIT_SECONDS))[0]:
        future.cancel()
        raise SpamfilterError(f"the store did not answer in {WAIT_SECONDS:g} s")
    try:
        return future.result()
    except SpamfilterError:
        raise
    except Exception as error:
        raise SpamfilterError(log.describe(error)) from error


def _trace_fields(envelope: Envelope, result: ScanResult, queue_id: str) -> bytes:
    """Our results, and a Received field in place of the MTA's own, which milters are not shown."""
    helo, name = (
        _NOT_IN_NAME.sub("?", text[:255]) or "unknown"
        for text in (envelope.helo, envelope.client_name)
    )
    queued_as = f" id {queue_id}" if queue_id else ""
    received = (
        f"from {helo} ({name} [{envelope.client or 'unknown'}])\n"
        f"\tby {socket.gethostname()} (spamfilterd) with SMTP{queued_as};\n"
        f"\t{formatdate(localtime=True)}"
    )
    fields = [field for field in result.fields if field[0] == "Authentication-Results"]
    text = "".join(f"{name}: {value}\n" for name, value in [*fields, ("Received", received)])
    return text.replace("\n", "\r\n").encode(errors="replace")


def _cleaned(site: Site, raw: bytes) -> bytes:
    """The message without forged fields, which our milter will not look for again."""
    end = (b"\r\n" + raw).find(b"\r\n\r\n")
    end = len(raw) if end < 0 else end
    kept = []
    for field in _FIELD_START.split(raw[:end]):
        name, _, value = field.partition(b":")
        name = name.strip().lower()
        if name == b"delivered-to":  # Postfix's local(8) would take it for a loop, and bounce it
            kept.append(b"Old-" + field)
        elif not forged.is_forged(site, name, value):
            kept.append(field)
    return b"".join([*kept, memoryview(raw)[end:]])
