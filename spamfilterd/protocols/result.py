"""What came of scanning a message, for either protocol to put into its reply."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from spamfilterd.base.ids import new_id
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
    facts: Facts | None = None  # if we verified the sender ourselves
    known_facts: Facts | None = None  # whoever did
    limits: Sequence[str] = ()
    fields: list[Field] = []  # to insert, top first
    subjects: list[tuple[int, str]] = []  # to replace: which Subject, from 1, and its new value
    message_id: bytes = b""
    author: str = ""  # this and the next two are decoded, and only there for the history
    author_name: str = ""
    subject: str = ""
    is_outbound: bool = False
    observing: bool = False
    other_verdict: str = ""  # when observing: ham, spam or none
    other_filter: str = ""  # words for the log, when observing
    seconds: float = 0.0  # without the wait for DNS
    id: str = field(default_factory=new_id)  # by which the history knows the message

    @property
    def shown_verdict(self) -> Verdict | None:
        return None if self.observing else self.verdict
