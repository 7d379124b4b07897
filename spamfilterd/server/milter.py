"""The milter front end, on pymilter's low-level module.

The MTA waits for us only at the end of a message. Until then the callbacks just collect, and an
exception in one marks the message, which then passes without a verdict (or is deferred, if the
admin chose that). A connection holds at most one Spool and FORGED_NAME_BYTES of header names.
"""

from _thread import allocate_lock
from collections.abc import Iterator
from typing import Any

import milter

from spamfilterd.base import log
from spamfilterd.mail.envelope import Envelope
from spamfilterd.policy import marks
from spamfilterd.policy.decide import is_local_submission
from spamfilterd.server import process
from spamfilterd.server.client import PROBE_HOST
from spamfilterd.server.scanner import WAIT_SECONDS, Fault, Outcome, Scanner
from spamfilterd.server.spool import Spool

Context = Any  # pymilter's, which has no type stubs

FORGED_NAME_BYTES = 64 << 10
MAX_RECIPIENTS = 10_000
ACTIONS = milter.ADDHDRS | milter.CHGHDRS | milter.QUARANTINE | milter.SETSYMLIST
CONTINUE: int = milter.CONTINUE
NOREPLY: int = milter.NOREPLY
ACCEPT: int = milter.ACCEPT
_REPLIES: dict[str, int] = {"reject": milter.REJECT, "tempfail": milter.TEMPFAIL}
_QUIET_STAGES = (
    milter.P_NOHELO
    | milter.P_NODATA
    | milter.P_NOEOH
    | milter.P_NOUNKNOWN
    | milter.P_NR_CONN
    | milter.P_NR_MAIL
    | milter.P_NR_RCPT
    | milter.P_NR_HDR
    | milter.P_NR_BODY
)


class Session:
    """One connection from the MTA, and the message now on it."""

    def __init__(self) -> None:
        self.client, self.port, self.is_probe = "", 0, False
        self.messages = 0

    def begin(self, sender: str) -> None:
        self.messages += 1
        self.envelope = Envelope(self.client, self.port, "", sender, [])
        self.spool = Spool()
        self.has_body = False
        self.fault: Fault | None = None
        self.forged: dict[str, int] = {}
        self.forged_bytes = 0
        self.more_forged: Spool | None = None

    def end(self) -> None:
        del self.spool, self.forged, self.more_forged, self.envelope

    def note_forged(self, name: str) -> None:
        if name in self.forged:
            self.forged[name] += 1
        elif self.forged_bytes < FORGED_NAME_BYTES:
            self.forged[name] = 1
            self.forged_bytes += len(name)
        else:
            self.more_forged = self.more_forged or Spool()
            self.more_forged.append(f"{name}:".encode())

    def forged_fields(self) -> Iterator[tuple[str, int]]:
        """Each field to delete, last first: Postfix renumbers after a deletion, Sendmail not."""
        for name, count in self.forged.items():
            for index in range(count, 0, -1):
                yield name, index
        rest = b""
        # Sendmail passes on too few header bytes to get here, so Postfix's numbering holds.
        for chunk in self.more_forged.chunks() if self.more_forged else ():
            *names, rest = (rest + chunk).split(b":")
            yield from ((name.decode(), 1) for name in names)


class MilterFrontEnd:
    def __init__(self, scanner: Scanner, over_tcp: bool) -> None:
        self.in_flight: set[Session] = set()
        self._scanner = scanner
        self._over_tcp = over_tcp

    def install(self) -> None:
        """Point libmilter's callbacks, which are process-wide, at this object."""
        milter.set_exception_policy(CONTINUE)
        milter.set_connect_callback(self._connect)
        milter.set_envfrom_callback(self._sender)
        milter.set_envrcpt_callback(self._recipient)
        milter.set_header_callback(_header)
        milter.set_body_callback(_body)
        milter.set_eom_callback(self._end_of_message)
        milter.set_abort_callback(self._forget_message)
        milter.set_close_callback(self._forget_message)
        milter.register("spamfilterd", negotiate=self._negotiate)

    def _negotiate(self, context: Context, options: list[int]) -> int:
        options[:] = options[0] & ACTIONS, options[1] & _QUIET_STAGES, 0, 0
        context.setpriv(Session())
        if options[0] & milter.SETSYMLIST:
            context.setsymlist(
                milter.M_ENVFROM, "i {auth_authen}"
            )  # the admin's list may lack them
            if (
                self._over_tcp
            ):  # or Sendmail's first packet would reach no callback to acknowledge it
                context.setsymlist(milter.M_CONNECT, "")
        return CONTINUE

    def _connect(self, context: Context, host: str, _family: int, address: Any) -> int:
        session: Session = context.getpriv()
        if type(address) is tuple:
            session.client, session.port = address[:2]
        else:
            session.is_probe = host == PROBE_HOST
        if self._over_tcp:
            process.acknowledge_at_once()
        return NOREPLY

    def _sender(self, context: Context, sender: bytes, *_parameters: bytes) -> int:
        session: Session = context.getpriv()
        session.begin(sender.strip(b"<>").decode(errors="replace"))
        self.in_flight.add(session)
        try:
            if self._over_tcp and session.messages > 1:
                process.acknowledge_at_once()
            session.envelope.user = _macro(context, "{auth_authen}")
        except Exception as error:
            session.fault = Fault("callback", log.describe(error))
        return NOREPLY

    def _recipient(self, context: Context, recipient: bytes, *_parameters: bytes) -> int:
        session: Session = context.getpriv()
        try:
            if len(session.envelope.recipients) < MAX_RECIPIENTS:
                session.envelope.recipients.append(recipient.strip(b"<>").decode(errors="replace"))
        except Exception as error:
            session.fault = Fault("callback", log.describe(error))
        return NOREPLY

    def _forget_message(self, context: Context) -> int:
        session: Session = context.getpriv()
        if session in self.in_flight:
            self.in_flight.remove(session)
            session.end()
        return CONTINUE

    def _end_of_message(self, context: Context) -> int:
        session: Session = context.getpriv()
        queue_id = ""
        try:
            queue_id = marks.plain_queue_id(_macro(context, "i"))
            outcome = (
                Outcome(fault=session.fault) if session.fault else self._scan(context, session)
            )
        except Exception as error:
            outcome = Outcome(fault=Fault("callback", log.describe(error)))
        try:
            action = self._apply(context, session, outcome, queue_id)
        except Exception as error:
            action = "accept"
            fault = Fault("reply", log.describe(error))
            outcome = Outcome(fault=fault, message_id=outcome.message_id)
        try:
            if not session.is_probe:
                self._scanner.record(outcome, action, session.envelope, session.spool, queue_id)
        except Exception as error:
            self._scanner.count_error("log", f"cannot record {queue_id}: {log.describe(error)}")
        self._forget_message(context)
        return _REPLIES.get(action, ACCEPT)

    def _scan(self, context: Context, session: Session) -> Outcome:
        scanner, spool, envelope = self._scanner, session.spool, session.envelope
        outcomes, done = [], allocate_lock()

        def job() -> None:
            outcomes.append(scanner.scan(spool, envelope, session.is_probe))
            done.release()

        done.acquire()
        scanner.submit(job, session.is_probe)
        while not done.acquire(timeout=WAIT_SECONDS):
            if fault := scanner.stuck():
                return Outcome(fault=fault)
            context.progress()  # Sendmail gives up after ten silent seconds
        return outcomes[0]

    def _apply(self, context: Context, session: Session, outcome: Outcome, queue_id: str) -> str:
        """Send the edits and set the reply. Returns the action taken."""
        settings = self._scanner.engine.settings
        if not session.is_probe and (
            settings.observe_only or is_local_submission(session.envelope)
        ):
            return "accept"
        if outcome.fault and settings.on_error == "tempfail":
            context.setreply("451", "4.3.0", "Temporary filter failure, please try again later")
            return "tempfail"
        action = outcome.verdict.action if outcome.verdict else "accept"
        if action == "reject":
            text = marks.rejection_text(queue_id, settings.reject_contact)
            context.setreply("550", "5.7.1", text.replace("%", "%%"))
            return action
        if session.forged:
            for name, index in session.forged_fields():
                context.chgheader(name, index, None)
        for index, subject in outcome.subjects:
            context.chgheader("Subject", index, subject)
        for name, value in reversed(outcome.fields):
            context.addheader(name, value, 0)
        if action == "quarantine":
            context.quarantine("held as spam by spamfilterd")
        return action


def _header(context: Context, name: str, value: bytes) -> int:
    session: Session = context.getpriv()
    try:
        if name[:6].lower() == marks.OUR_PREFIX:
            session.note_forged(name.lower())
        session.spool.append(b"%b: %b\r\n" % (name.encode(), value))
    except Exception as error:
        session.fault = Fault("callback", log.describe(error))
    return NOREPLY


def _body(context: Context, chunk: bytes) -> int:
    session: Session = context.getpriv()
    try:
        if not session.has_body:
            session.has_body = True
            session.spool.append(b"\r\n")
        session.spool.append(chunk)
    except Exception as error:
        session.fault = Fault("callback", log.describe(error))
    return NOREPLY


def _macro(context: Context, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError as error:  # a login name in Latin-1 is a login all the same
        return error.object.decode(errors="replace")
