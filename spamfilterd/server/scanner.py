"""The one path from a received message to its outcome, for every front end.

A worker scores on a single thread, its main one, and the front ends queue jobs for it. That bounds
memory to one message being read, lets a waiting front end give up on a stuck job, and keeps parsers
off libmilter's threads, whose small stacks and borrowed Python thread states do not suit them.
A fault while scoring is recorded in the job, never raised.
"""

import os
import queue
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from spamfilterd.base import log
from spamfilterd.engine.assessment import Assessment
from spamfilterd.engine.engine import Engine
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import Headers, split_headers
from spamfilterd.mail.message import Message, read_message
from spamfilterd.policy import marks
from spamfilterd.policy.decide import Verdict
from spamfilterd.server import counters
from spamfilterd.server.spool import Spool

MAX_TAGGED_SUBJECTS = 10
WAIT_SECONDS = 0.5  # how often a waiting front end asks whether scoring is stuck
GIVE_UP_SHARE = 0.5  # of stuck_seconds: waiting mail moves on before the worker is killed
_OTHER_VERDICTS = (b"x-spam-status", b"x-spam-flag", b"x-spam", b"x-spamd-result")


class Fault(NamedTuple):
    cause: str  # a key of counters.ERRORS
    text: str


class Outcome(Struct):
    """With no verdict, `skipped` or `fault` says why."""

    verdict: Verdict | None = None
    skipped: str = ""
    fault: Fault | None = None
    assessment: Assessment | None = None
    limits: list[str] = []
    fields: list[marks.Field] = []  # to insert
    subjects: list[tuple[int, str]] = []  # to replace: which Subject, from 1, and its new value
    message_id: bytes = b""
    observing: bool = False
    other_filter: str = ""  # words for the log, when observing
    seconds: float = 0.0

    @property
    def shown_verdict(self) -> Verdict | None:
        return None if self.observing else self.verdict


class Scanner:
    def __init__(self, engine: Engine, row: counters.Row, on_stuck: Callable[[], None]) -> None:
        self._on_stuck = on_stuck
        self.engine = engine
        self.row = row
        self._busy_since: float | None = None
        self._host = os.uname().nodename.encode("ascii", "ignore").decode()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._probes: deque[Callable[[], None]] = deque()

    def submit(self, job: Callable[[], None], is_probe: bool = False) -> None:
        """Have the scoring thread call `job`. A probe goes first: a long queue is no ill health."""
        if is_probe:
            self._probes.append(job)
            self.wake()
        else:
            self._jobs.put(job)

    def wake(self) -> None:
        """End the wait in `run_next`. Safe in a signal handler."""
        self._jobs.put(lambda: None)

    def run_next(self, timeout: float, before: Callable[[], None]) -> bool:
        """Wait for a job, call `before` in any case, and run the job. False if none came."""
        try:
            job = self._jobs.get(timeout=timeout)
        except queue.Empty:
            before()
            return False
        before()
        self._busy_since = time.monotonic()
        while self._probes:
            self._probes.popleft()()
        job()
        self._busy_since = None
        return True

    def stuck(self) -> Fault | None:
        """If the job now running has taken so long that nobody should wait for it, the fault."""
        since, patience = self._busy_since, self.engine.settings.stuck_seconds * GIVE_UP_SHARE
        if since is not None and time.monotonic() - since > patience:
            self._on_stuck()
            return Fault("timeout", f"scoring has been stuck for over {patience:g} s")
        return None

    def scan(self, spool: Spool, envelope: Envelope, is_probe: bool = False) -> Outcome:
        """Read, score and decide. Only for the scoring thread."""
        began = time.perf_counter()
        engine, policy = self.engine, self.engine.policy
        outcome = Outcome(observing=policy.settings.observe_only and not is_probe)
        try:
            if not is_probe and (reason := policy.skip_reason(envelope)):
                outcome.skipped = reason
                headers, _ = split_headers(spool.contents())
                outcome.message_id = dict(headers).get(b"message-id", b"")
                return outcome
            message = read_message(spool.contents())
            outcome.message_id = message.header(b"message-id")
            outcome.limits = [*message.limits, "spool"] if spool.error else message.limits
            facts = engine.site.arriving_facts(message)
            outcome.assessment = scored = engine.assess(message, envelope, facts)
            verdict = policy.decide(scored, envelope)
            if outcome.observing:
                outcome.other_filter = _other_verdict(message.headers)
            elif not verdict.outbound:
                outcome.fields = marks.verdict_fields(
                    verdict, outcome.limits, scored.model_id, self._host
                )
                if verdict.spam and policy.settings.subject_tag.strip():
                    _tag_subjects(outcome, message, policy.settings.subject_tag)
            outcome.verdict = verdict
        except Exception as error:
            outcome.fault = Fault("scoring", log.describe(error))
            outcome.fields, outcome.subjects = [], []
        outcome.seconds = time.perf_counter() - began
        return outcome

    def count_error(self, cause: str, text: str = "") -> None:
        self.row.values[counters.ERRORS[cause]] += 1
        if text:
            log.event("error", text)

    def record(
        self, outcome: Outcome, action: str, envelope: Envelope, spool: Spool, queue_id: str
    ) -> None:
        """Count a message and log it: once, when `action` has been taken."""
        row, verdict, scored = self.row, outcome.verdict, outcome.assessment
        if verdict and scored:
            kind = "spam" if verdict.spam else "ham"
            details = (
                f"score={verdict.score:z.2f} required={verdict.required:g} rule={verdict.rule}"
                f" model={scored.model_id} ms={outcome.seconds * 1000:.1f}"
            )
            if verdict.tests:
                details += f" tests={','.join(verdict.tests)}"
            if action != verdict.action:
                details += f" would={verdict.action}"
            if outcome.limits:
                details += f" limits={','.join(outcome.limits)}"
                for limit in outcome.limits:
                    row.values[counters.LIMITS[limit]] += 1
            row.observe(counters.SCORE, verdict.score)
            row.observe(counters.SCAN_SECONDS, outcome.seconds)
            if scored.unseen is not None:
                row.observe(counters.UNSEEN, scored.unseen)
        elif outcome.fault:
            kind = "error"
            details = f"rule={outcome.fault.cause} cause={log.quoted(outcome.fault.text, 500)}"
            self.count_error(outcome.fault.cause)
        else:
            kind, details = "skipped", f"rule={outcome.skipped}"
        if spool.error:
            self.count_error("spool", f"cannot spool a large message: {spool.error}")
        if envelope.user:
            details += f" user={log.quoted(envelope.user)}"
        size = spool.size
        row.observe(counters.MESSAGE_BYTES, size)
        row.values[counters.MESSAGES[kind, action]] += 1
        line = (
            f"queue_id={queue_id or '-'} verdict={kind} action={action} {details}"
            f"{outcome.other_filter} size={size} client={envelope.client or '-'}"
            f" message_id={log.quoted(outcome.message_id[:300].decode(errors='replace'))}"
            f" from={log.quoted(envelope.sender)} nrcpt={len(envelope.recipients)}"
            f" to={log.quoted(','.join(envelope.recipients), 1500)}"
            f" time={time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}"
        )
        if not log.write(line):
            self.count_error("log")


def _tag_subjects(outcome: Outcome, message: Message, tag: str) -> None:
    # Clients disagree about which of several Subjects to show.
    subjects = [value for name, value in message.headers if name == b"subject"]
    for index, subject in enumerate(subjects[:MAX_TAGGED_SUBJECTS], 1):
        if tagged := marks.tagged_subject(tag, subject, message.charset):
            outcome.subjects.append((index, tagged))
    if not subjects and "headers" not in message.limits:
        outcome.fields.append(("Subject", tag.strip()))


def _other_verdict(headers: Headers) -> str:
    """What a filter ahead of us wrote, as words for the log."""
    fields = dict(reversed(headers))
    for name in _OTHER_VERDICTS:
        if name in fields:
            value = " ".join(fields[name][:200].decode(errors="replace").split())
            spam = value.lower().startswith(("yes", "true", "default: true"))
            return f" other={'spam' if spam else 'ham'} other_header={log.quoted(value, 120)}"
    return " other=none"
