"""The one path from a received message to its result, for every front end.

A fault while scanning is recorded in the result, never raised. The computing goes through `Steps`,
which bounds how long one message can hold up the others.
"""

import os
import time

from spamfilterd.base import log
from spamfilterd.checks.facts import Facts
from spamfilterd.checks.results import field_value
from spamfilterd.engine.assessment import Assessment
from spamfilterd.engine.engine import Engine
from spamfilterd.learning.records import sent_mail
from spamfilterd.mail.addresses import first_mailbox
from spamfilterd.mail.envelope import Envelope
from spamfilterd.mail.headers import Headers, decode_header, split_headers
from spamfilterd.mail.message import Message, read_message, shown_name
from spamfilterd.model.linear import SPAM_POINTS
from spamfilterd.policy import marks
from spamfilterd.policy.decide import LOCAL
from spamfilterd.protocols.result import Fault, ScanResult
from spamfilterd.server.history_feed import HistoryFeed
from spamfilterd.server.record_queue import RecordQueue
from spamfilterd.server.recorder import Recorder
from spamfilterd.server.reloading import LiveEngine
from spamfilterd.server.spool import Spool
from spamfilterd.server.steps import Steps, Stuck
from spamfilterd.server.verifying import FactGatherer, Gathered

MAX_TAGGED_SUBJECTS = 10
_OTHER_VERDICTS = (b"x-spam-status", b"x-spam-flag", b"x-spam", b"x-spamd-result")


class Scanner:
    """What the front ends of one worker share."""

    def __init__(self, live: LiveEngine, recorder: Recorder) -> None:
        self.live, self.recorder = live, recorder
        self.steps = Steps()
        self.gatherer = FactGatherer(live.engine.settings, self.steps, recorder)
        self.records = RecordQueue(live.engine.settings.state_dir)
        self.history = HistoryFeed(live.engine.settings.state_dir, recorder)
        self.scans = 0
        self.connections: set[object] = set()
        self.in_flight: set[object] = set()  # the connections on which a message has begun
        self._host = os.uname().nodename.encode("ascii", "ignore").decode()

    async def scan(self, spool: Spool, envelope: Envelope, is_probe: bool = False) -> ScanResult:
        """Read, gather facts, assess and decide. It may begin outside a task: see `eager`."""
        began, steps = time.perf_counter(), self.steps
        engine = self.live.current()
        self.scans += 1
        result = ScanResult(observing=engine.settings.observe_only and not is_probe)
        try:
            result.is_outbound = engine.policy.is_outbound(envelope)
            if not is_probe and (reason := engine.policy.skip_reason(envelope)):
                result.skipped = reason
                fields = await steps.run(spool, _fields, spool)
                result.message_id = fields.get(b"message-id", b"")
                author = first_mailbox(fields.get(b"from", b""))
                result.author, result.author_name = author.address, shown_name(author, fields, "")
                result.subject = decode_header(fields.get(b"subject", b""), "")
                if reason != LOCAL and result.is_outbound:
                    self._report_sent(envelope, fields, None)
                return result
            message = await steps.run_first(spool, _read)
            result.message_id = message.header(b"message-id")
            if engine.settings.history_days:
                _note_heading(result, message)
            result.limits = [*message.limits, "spool"] if spool.error else message.limits
            facts, own_results, waited = (
                Gathered(Facts())
                if is_probe
                else await self._gather_facts(engine, spool, message, envelope)
            )
            began += waited
            result.known_facts = facts
            assessment = await steps.run(spool, engine.assess, message, envelope, facts)
            self._decide(result, engine, message, envelope, assessment)
            is_spam = result.verdict and result.verdict.spam  # the quarantine lists these too
            if is_spam and not engine.settings.history_days:
                _note_heading(result, message)
            if not is_probe and result.is_outbound:
                score = None if assessment.is_stand_in else assessment.score
                self._report_sent(envelope, message.fields, score)
            if own_results is not None:
                result.facts = facts
                if not result.observing:
                    value = field_value(engine.site.own_name, own_results)
                    result.fields.insert(0, ("Authentication-Results", value))
        except Exception as error:
            is_stuck = isinstance(error, Stuck)
            fault = (
                Fault("timeout", str(error)) if is_stuck else Fault("scoring", log.describe(error))
            )
            result.fault, result.fields, result.subjects = fault, [], []
        result.seconds = time.perf_counter() - began
        return result

    def record(
        self, result: ScanResult, action: str, envelope: Envelope, spool: Spool, queue_id: str
    ) -> None:
        """Once for each message, with the action that we take: count it, log it and keep it."""
        self.recorder.record(result, action, envelope, spool, queue_id)
        if self.live.engine.settings.history_days:
            self.history.add(result, action, envelope, spool.size, queue_id)

    def _report_sent(
        self, envelope: Envelope, fields: dict[bytes, bytes], score: float | None
    ) -> None:
        is_urgent = score is not None and score >= SPAM_POINTS  # the account may need stopping
        if not self.records.put(sent_mail(envelope, fields, score), is_urgent):
            self.recorder.count_error("record")

    async def _gather_facts(
        self, engine: Engine, spool: Spool, message: Message, envelope: Envelope
    ) -> Gathered:
        """The one place where a message waits for the outside world. Others go on meanwhile."""
        return await self.gatherer.gather(engine, spool, message, envelope)

    def _decide(
        self,
        result: ScanResult,
        engine: Engine,
        message: Message,
        envelope: Envelope,
        assessment: Assessment,
    ) -> None:
        """Put the verdict into `result`, with the edits that it calls for."""
        verdict, tag = engine.policy.decide(assessment, envelope), engine.settings.subject_tag
        if result.observing:
            result.other_verdict, result.other_filter = _other_verdict(message.headers)
        elif not verdict.outbound:
            model_id = assessment.model_id
            result.fields = marks.verdict_fields(verdict, result.limits, model_id, self._host)
            if verdict.spam and tag.strip():
                _tag_subjects(result, message, tag)
        result.assessment, result.verdict = assessment, verdict


def _read(spool: Spool) -> Message:
    return read_message(spool.contents())


def _fields(spool: Spool) -> dict[bytes, bytes]:
    """The first header field of each name."""
    return dict(reversed(split_headers(spool.contents())[0]))


def _note_heading(result: ScanResult, message: Message) -> None:
    result.author, result.subject = message.author.address, message.written_subject
    result.author_name = shown_name(message.author, message.fields, message.charset)


def _tag_subjects(result: ScanResult, message: Message, tag: str) -> None:
    # Clients disagree about which of several Subjects to show.
    subjects = [value for name, value in message.headers if name == b"subject"]
    for index, subject in enumerate(subjects[:MAX_TAGGED_SUBJECTS], 1):
        if tagged := marks.tagged_subject(tag, subject, message.charset):
            result.subjects.append((index, tagged))
    if not subjects and "headers" not in message.limits:
        result.fields.append(("Subject", tag.strip()))


def _other_verdict(headers: Headers) -> tuple[str, str]:
    """What a filter ahead of us wrote: its verdict, and words for the log."""
    fields = dict(reversed(headers))
    for name in _OTHER_VERDICTS:
        if name in fields:
            value = " ".join(fields[name][:200].decode(errors="replace").split())
            spam = value.lower().startswith(("yes", "true", "default: true"))
            verdict = "spam" if spam else "ham"
            return verdict, f" other={verdict} other_header={log.quoted(value, 120)}"
    return "none", " other=none"
