"""One connection from the MTA and the message now on it, for both milter engines.

The MTA waits for us only at the end of a message, so until then `take` just collects. Nothing here
raises: a fault marks the message, which then passes without a verdict, or is deferred if the admin
chose that. A session holds one Spool, one Removals and MAX_RECIPIENTS addresses.
"""

from spamfilterd.admin.daemon import DOCTOR_HELO
from spamfilterd.admin.milter_client import PROBE_HOST
from spamfilterd.base import log
from spamfilterd.base.errors import SpamfilterError
from spamfilterd.mail.envelope import Envelope
from spamfilterd.policy import marks
from spamfilterd.policy.decide import is_local_submission
from spamfilterd.protocols.milter import events
from spamfilterd.protocols.milter.events import Answer
from spamfilterd.protocols.result import Fault, ScanResult
from spamfilterd.server import forged, holding
from spamfilterd.server.milter.removals import Removals
from spamfilterd.server.scanner import Scanner
from spamfilterd.server.spool import Spool

MAX_RECIPIENTS = 10_000
MAX_ADDRESS_BYTES = 2048  # Postfix's limit for a whole SMTP command
PROGRESS_SECONDS = 2.0  # how often a waiting MTA hears from us: Sendmail gives up after ten
_DEFERRAL = ("451", "4.3.0", "Temporary filter failure, please try again later")


class _Arrival:
    """A message on its way in."""

    def __init__(self, envelope: Envelope) -> None:
        self.envelope = envelope
        self.spool = Spool()
        self.has_body = False
        self.removals: Removals | None = None
        self.fault: Fault | None = None
        self.token = b""  # with which it claims to be released mail, or a digest


class MilterSession:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._client = events.Connect("")
        self._helo = ""
        self._arrival: _Arrival | None = None
        scanner.connections.add(self)

    def close(self) -> None:
        self._forget_message()
        self._scanner.connections.discard(self)

    def take(self, event: events.MessageEvent) -> None:
        match event:
            case events.Connect():
                self._forget_message()
                self._client, self._helo = event, ""
            case events.Helo():
                self._helo = event.name
                if event.name == DOCTOR_HELO:
                    self._scanner.recorder.count_doctor_greeting()
            case events.Mail():
                self._begin_message(event)
            case events.Abort():
                self._forget_message()
            case _ if arrival := self._arrival:
                try:
                    self._collect(arrival, event)
                except Exception as error:
                    arrival.fault = Fault("callback", log.describe(error))

    async def finish(self, queue_id: str) -> Answer:
        """Scan the message, count it and log it. Only for the worker's event loop."""
        scanner, arrival = self._scanner, self._arrival
        if arrival is None:
            return Answer()
        queue_id, is_probe = marks.plain_queue_id(queue_id), self._is_probe()
        if arrival.token and (passed := await self._check_pass(arrival)):
            result, answer = passed
        else:
            if arrival.fault:
                result = ScanResult(fault=arrival.fault)
            else:
                result = await scanner.scan(arrival.spool, arrival.envelope, is_probe)
            answer = self._answer(arrival, result, queue_id)
            if answer.action in ("quarantine", "reject") and not is_probe:
                await self._keep(arrival, result, answer, queue_id)
        if not is_probe:
            scanner.record(result, answer.action, arrival.envelope, arrival.spool, queue_id)
        self._forget_message()
        return answer

    async def _check_pass(self, arrival: _Arrival) -> tuple[ScanResult, Answer] | None:
        """None unless it may be our own mail, which is not judged again."""
        try:
            if await holding.spend_pass(self._scanner.live.engine, arrival.token, arrival.envelope):
                removals = holding.removals_after_pass(arrival.spool)
                return ScanResult(skipped="released"), Answer(removals=removals)
        except SpamfilterError as error:  # the copy stays held, and whoever releases it is told
            fault = Fault("quarantine", f"cannot check a pass: {error}")
            return ScanResult(fault=fault), Answer("tempfail", _DEFERRAL)
        return None

    async def _keep(
        self, arrival: _Arrival, result: ScanResult, answer: Answer, queue_id: str
    ) -> None:
        """Store inbound mail that is to be held or rejected, and amend the answer to match."""
        if result.verdict is None or result.verdict.outbound:
            return
        scanner, envelope, is_held = self._scanner, arrival.envelope, answer.action == "quarantine"
        try:
            if len(envelope.recipients) >= MAX_RECIPIENTS:
                raise SpamfilterError("it has too many recipients")
            engine, mta = scanner.live.engine, self._client.server()
            await holding.hold(engine, arrival.spool, envelope, result, queue_id, mta)
            answer.is_taken = is_held
        except SpamfilterError as error:
            outcome = "it is delivered tagged" if is_held else "it is rejected with no copy"
            text = f"cannot keep {queue_id or 'a message'}, so {outcome}: {error}"
            scanner.recorder.count_error("quarantine", text)
            if is_held:
                answer.action = "tag"

    def _is_probe(self) -> bool:
        return self._client.host == PROBE_HOST and not self._client.address

    def _begin_message(self, mail: events.Mail) -> None:
        client = self._client
        # For an address with no name, MTAs give the address in brackets, or "unknown".
        has_name = client.host != "unknown" and not client.host.startswith("[")
        envelope = Envelope(
            client.address,
            client.port,
            mail.login,
            _address(mail.sender),
            helo=self._helo,
            client_name=client.host if has_name else "",
        )
        self._arrival = _Arrival(envelope)
        self._scanner.in_flight.add(self)

    def _forget_message(self) -> None:
        self._arrival = None
        self._scanner.in_flight.discard(self)

    def _collect(self, arrival: _Arrival, event: events.MessageEvent) -> None:
        match event:
            case events.HeaderFields():
                self._note_forged(arrival, event.fields)
                # As it was on the wire, which is what DKIM signed: the MTA gives folds as LF.
                block = b"\n".join(map(b":".join, event.fields)) + b"\n"
                arrival.spool.append(block.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
            case events.BodyChunk():
                if not arrival.has_body:
                    arrival.has_body = True
                    arrival.spool.append(b"\r\n")
                arrival.spool.append(event.data)
            case events.Recipient() if len(arrival.envelope.recipients) < MAX_RECIPIENTS:
                arrival.envelope.recipients.append(_address(event.address))

    def _note_forged(self, arrival: _Arrival, fields: list[tuple[bytes, bytes]]) -> None:
        for name, value in fields:
            if (name := name.lower()).startswith(forged.SUSPECT_NAMES):
                arrival.removals = arrival.removals or Removals()
                if name == holding.PASS_NAME and not arrival.token:
                    arrival.token = value
                site = self._scanner.live.engine.site
                # Re-injected mail keeps its verdict, but no local program may vouch for a sender.
                is_kept = name not in forged.JUDGED_BY_VALUE and is_local_submission(
                    arrival.envelope
                )
                arrival.removals.note(name, not is_kept and forged.is_forged(site, name, value))

    def _answer(self, arrival: _Arrival, result: ScanResult, queue_id: str) -> Answer:
        settings = self._scanner.live.engine.settings
        if result.observing or (settings.observe_only and not self._is_probe()):
            return Answer()
        is_local = is_local_submission(arrival.envelope)
        if result.fault and settings.on_error == "tempfail" and not is_local:
            return Answer("tempfail", _DEFERRAL)
        action = result.verdict.action if result.verdict else "accept"
        if action == "reject":
            text = marks.rejection_text(queue_id, settings.reject_contact)
            return Answer(action, ("550", "5.7.1", text))
        return Answer(action, None, arrival.removals or (), result.subjects, result.fields)


def _address(raw: bytes) -> str:
    return raw[:MAX_ADDRESS_BYTES].strip(b"<>").decode(errors="replace")
