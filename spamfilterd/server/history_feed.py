"""A worker's share of the history: one entry for each message, on its way to the learner.

Nothing here waits or raises. An entry that finds the queue full is dropped, and counted.
"""

from pathlib import Path

from spamfilterd.base import log
from spamfilterd.learning.history_entry import MAX_RECIPIENTS, MAX_TEXT_CHARS, Entry
from spamfilterd.mail.envelope import Envelope
from spamfilterd.protocols.result import ScanResult
from spamfilterd.server.record_queue import RecordQueue
from spamfilterd.server.recorder import Recorder

GATHER_SECONDS = 2.0  # a transaction costs as much as a hundred entries


class HistoryFeed:
    def __init__(self, state_dir: Path, recorder: Recorder) -> None:
        # A queue of its own, so that a flood of entries cannot crowd out word of a stolen account.
        self.queue = RecordQueue(state_dir, "history", GATHER_SECONDS)
        self._recorder = recorder

    def add(
        self, result: ScanResult, action: str, envelope: Envelope, size: int, queue_id: str
    ) -> None:
        try:
            if not self.queue.put(_entry(result, action, envelope, size, queue_id)):
                self._recorder.count_error("history")
        except Exception as error:
            cause = log.describe(error)
            self._recorder.count_error("history", f"no history of {queue_id}: {cause}")


def _encodable(text: str) -> str:
    """UTF-7 can spell half of a surrogate pair, which MessagePack refuses."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _entry(result: ScanResult, action: str, envelope: Envelope, size: int, queue_id: str) -> Entry:
    most = MAX_TEXT_CHARS
    entry = Entry(
        result.id,
        "skipped",
        action,
        queue_id,
        result.message_id[:most].decode(errors="replace"),
        envelope.client or "",
        envelope.helo[:most],
        envelope.user[:most],
        envelope.sender[:most],
        [address[:most] for address in envelope.recipients[:MAX_RECIPIENTS]],
        result.author[:most],
        _encodable(result.author_name[:most]),
        _encodable(result.subject[:most]),
        size,
        result.is_outbound,
        result.skipped,
    )
    verdict, assessment = result.verdict, result.assessment
    if verdict and assessment:
        entry.verdict = "spam" if verdict.spam else "ham"
        entry.rule, entry.tests = verdict.rule, verdict.tests
        entry.would = "" if verdict.action == action else verdict.action
        entry.score, entry.required = verdict.score, verdict.required
        entry.evidence, entry.model_id = assessment.evidence, assessment.model_id
        entry.facts, entry.limits = result.known_facts, tuple(result.limits)
        entry.other = result.other_verdict
    elif result.fault:
        entry.verdict, entry.rule = "error", result.fault.cause
    return entry
