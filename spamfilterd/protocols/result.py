"""What came of scanning a message, for either protocol to put into its reply."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from spamfilterd.checks.facts import Facts
from spamfilterd.engine.assessment import Assessment
from spamfilterd.policy.decide import Verdict
from spamfilterd.policy.marks import Field


class Fault(NamedTuple):
    cause: str  # a label of errors_total
    text: str


class ScanResult(Struct):
    """With no verdict, `skipped` or `fault` says why."""

    verdict: Verdict | None = None
    skipped: str = ""
    fault: Fault | None = None
    assessment: Assessment | None = None
    facts: Facts | None = None
    limits: Sequence[str] = ()
    fields: list[Field] = []  # to insert, top first
    subjects: list[tuple[int, str]] = []  # to replace: which Subject, from 1, and its new value
    message_id: bytes = b""
    observing: bool = False
    other_filter: str = ""  # words for the log, when observing
    seconds: float = 0.0  # without the wait for DNS

    @property
    def shown_verdict(self) -> Verdict | None:
        return None if self.observing else self.verdict
