"""What `spamfilter status` shows, as JSON data. A store that is down is reported, not raised."""

from typing import Any, Protocol

import msgspec
from sqlalchemy import Connection

from spamfilterd.evaluation.held_out import held_out_errors
from spamfilterd.learning.corrections import tally
from spamfilterd.learning.gate import ONLY_MISTAKES, Judgement
from spamfilterd.learning.influence import (
    FEW_LABELS,
    WORTH_A_MODEL,
    counted,
    obstacle,
    trusted_teachers,
)
from spamfilterd.model.linear import Model
from spamfilterd.settings.load import Settings
from spamfilterd.store import hosts, ledger, models, outbound
from spamfilterd.store.backend import StoreError
from spamfilterd.store.database import Database, read_state
from spamfilterd.store.schema import STARTER

HAM_TO_SHOW_BUDGET = 3000
_SMALL_LEDGER = 5000  # read whole, to say what keeps the daemon from refitting
_FIRST_STEP = "Teach it your mail: spamfilter train --ham PATH --spam PATH, or spamfilter learn."
_NEEDS_IMPORT = (
    "Import ordinary mail with `spamfilter train`. Junk moves and other reports of mistakes "
    "correct scores at once, but no new model is made from them alone."
)

Status = dict[str, Any]


class InUse(Protocol):
    @property
    def model(self) -> Model: ...
    @property
    def source(self) -> str: ...
    @property
    def tag_only(self) -> bool: ...


def gather(
    settings: Settings, database: Database | None, live: InUse, problem: str, running: bool
) -> Status:
    info = live.model.info
    report: Status = {
        "daemon": "running" if running else "not running",
        "state_dir": str(settings.state_dir),
        "store": database.name if database else None,
        "model": {
            "id": live.model.id,
            "source": live.source,
            "algorithm": info.algorithm,
            "created": info.created,
            "ham": info.ham,
            "spam": info.spam,
            "tag_only": live.tag_only,
            "pinned": False,
            "held_out": held_out_errors(info),
        },
        "ledger": None if database else {"ham": 0, "spam": 0, "corrections": 0, "untried": 0},
        "gate": None,
        "hosts": [],
        "suspect_accounts": [],
        "next": [],
    }
    if live.source == "file":
        report["next"].append(
            f"Unset `model` ({settings.model}): until then, labels change nothing."
        )
    if live.tag_only:
        report["next"].append(
            "The stored model is unusable, so mail is only tagged, on the starter. "
            "A running daemon rebuilds it by itself: if this lasts, see its log."
        )
    if database:
        try:
            with database.read() as connection:
                _add_store(report, connection, settings)
        except StoreError as error:
            problem = str(error)
    if problem:
        report["next"].append(f"Learning is on hold, and mail is scored as before: {problem}")
    if not running:
        report["next"].append("Start spamfilterd: it is not running on this state directory.")
    if not database:
        report["next"].append(_FIRST_STEP)
    return report


def _add_store(report: Status, connection: Connection, settings: Settings) -> None:
    state, learning = read_state(connection), settings.learning
    recipes = models.recipes(connection)
    active = next(row for row in recipes if row.number == state.active)
    counts = ledger.counts(connection, trusted_teachers(learning))
    acting, untried = tally(connection, learning, models.judged_through(state, active))
    report["model"].update(number=active.number, pinned=state.pinned)
    report["ledger"] = {**counts, "corrections": acting, "untried": untried}
    report["hosts"] = msgspec.to_builtins(hosts.listed(connection))
    report["suspect_accounts"] = [one._asdict() for one in outbound.suspects(connection)]
    advice = report["next"]
    advice += [
        f"Change the password of {one['account']}, then run `spamfilter account clear` on it."
        for one in report["suspect_accounts"]
    ]
    has_import = bool(ledger.newest(connection, ledger.Selection(bulk=True), limit=1, skip=0))
    needs_import = active.number == STARTER and not has_import
    if judged := [row for row in recipes if row.gate]:
        judgement = msgspec.json.decode(judged[-1].gate, type=Judgement)
        number, text = judged[-1].number, judgement.describe()
        report["gate"] = {"model": number, "summary": text, **msgspec.to_builtins(judgement)}
        if not judgement.passed and number > active.number:
            if judgement.reason == ONLY_MISTAKES:
                needs_import = True
            else:
                advice.append(
                    f"Model {number} was refused: look for wrong labels with `ledger users`."
                )
    if state.pinned:
        advice.append("Run `spamfilter model resume` to let new models go live again.")
    advice += [
        f"Check host {one['name']}: it is behind." for one in report["hosts"] if one["behind"]
    ]
    total = sum(counts.values())
    if total and needs_import:
        advice.append(_NEEDS_IMPORT)
    if not total:
        advice.append(_FIRST_STEP)
    elif total < _SMALL_LEDGER and (
        reason := obstacle(counted(ledger.events(connection), learning), learning)
    ):
        advice.append(f"Labels act as corrections, but the next refit waits: {reason}.")
    elif untried and not state.pinned and not needs_import:
        advice.append(
            f"Nothing: the model is refitted at {learning.retrain_labels} new labels, "
            f"or when {FEW_LABELS} have waited {learning.retrain_hours:g} hours "
            f"and there are {WORTH_A_MODEL} of each class."
        )
    if total and counts["ham"] < HAM_TO_SHOW_BUDGET:
        advice.append(
            f"Train on more ham: it takes about {HAM_TO_SHOW_BUDGET:,} to measure 0.1% flagged."
        )
