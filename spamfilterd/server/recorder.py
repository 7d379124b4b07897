"""Each message's counters and its line in the log. Nothing here raises."""

import time

from spamfilterd.base import log
from spamfilterd.checks.facts import Facts
from spamfilterd.mail.envelope import Envelope
from spamfilterd.policy.marks import MAX_TESTS_SHOWN
from spamfilterd.protocols.result import ScanResult
from spamfilterd.server import counters
from spamfilterd.server.spool import Spool


class Recorder:
    def __init__(self, row: counters.Row) -> None:
        self._row = row

    def count_error(self, cause: str, text: str = "") -> None:
        self._row.values[counters.ERRORS[cause]] += 1
        if text:
            log.event("error", text)

    def count_dns_query(self, result: str) -> None:
        self._row.values[counters.DNS_QUERIES[result]] += 1

    def count_verification(self, facts: Facts, waited_seconds: float) -> None:
        values, places = self._row.values, counters.SENDER_CHECKS
        values[places["dkim", facts.dkim or "unknown"]] += 1
        values[places["spf", facts.spf or "unknown"]] += 1
        values[places["dmarc", facts.dmarc or "unknown"]] += 1
        values[counters.VERIFICATIONS["incomplete" if facts.incomplete else "complete"]] += 1
        self._row.observe(counters.DNS_WAIT_SECONDS, waited_seconds)

    def count_doctor_greeting(self) -> None:
        self._row.values[counters.DOCTOR_GREETINGS] += 1

    def record(
        self, result: ScanResult, action: str, envelope: Envelope, spool: Spool, queue_id: str
    ) -> None:
        """Once for each message, with the action that we take."""
        try:
            self._record(result, action, envelope, spool, queue_id)
        except Exception as error:
            self.count_error("log", f"cannot record {queue_id}: {log.describe(error)}")

    def _record(
        self, result: ScanResult, action: str, envelope: Envelope, spool: Spool, queue_id: str
    ) -> None:
        row, verdict, assessment = self._row, result.verdict, result.assessment
        if verdict and assessment:
            kind = "spam" if verdict.spam else "ham"
            details = (
                f"score={verdict.score:z.2f} required={verdict.required:g} rule={verdict.rule}"
                f" model={assessment.model_id} ms={result.seconds * 1000:.1f}"
            )
            if verdict.tests:
                details += f" tests={','.join(verdict.tests[:MAX_TESTS_SHOWN])}"
            if facts := result.facts:
                details += (
                    f" spf={facts.spf or '-'} dkim={facts.dkim or '-'} dmarc={facts.dmarc or '-'}"
                )
            if action != verdict.action:
                details += f" would={verdict.action}"
            if result.limits:
                details += f" limits={','.join(result.limits)}"
                for limit in result.limits:
                    row.values[counters.LIMITS[limit]] += 1
            for name in assessment.rules:
                row.rule_hits.count(name)
            row.observe(counters.SCORE, verdict.score)
            row.observe(counters.SCAN_SECONDS, result.seconds)
            if assessment.unseen is not None:
                row.observe(counters.UNSEEN, assessment.unseen)
        elif result.fault:
            kind = "error"
            details = f"rule={result.fault.cause} cause={log.quoted(result.fault.text, 500)}"
            self.count_error(result.fault.cause)
        else:
            kind, details = "skipped", f"rule={result.skipped}"
        if spool.error:
            self.count_error("spool", f"cannot spool a large message: {spool.error}")
        if envelope.user:
            details += f" user={log.quoted(envelope.user)}"
        size = spool.size
        row.observe(counters.MESSAGE_BYTES, size)
        row.values[counters.MESSAGES[kind, action]] += 1
        line = (
            f"queue_id={queue_id or '-'} verdict={kind} action={action} {details}"
            f"{result.other_filter} size={size} client={envelope.client or '-'}"
            f" message_id={log.quoted(result.message_id[:300].decode(errors='replace'))}"
            f" from={log.quoted(envelope.sender)} nrcpt={len(envelope.recipients)}"
            f" to={log.quoted(','.join(envelope.recipients), 1500)}"
            f" time={time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}"
        )
        if not log.write(line):
            self.count_error("log")
