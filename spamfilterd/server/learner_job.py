"""The learner's short-lived child: retention and refits, at the lowest priority.

It reads its settings from standard input and ends when that closes, so it never outlives the
learner. Its exit status is 1 if it failed, and EX_TEMPFAIL if another trainer is at work.
"""

import os
import sys
import threading

import msgspec

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.base.log import capture_logging
from spamfilterd.learning.upkeep import keep_up, log
from spamfilterd.settings.load import Settings
from spamfilterd.settings.sending import decode_settings
from spamfilterd.store.database import Database


class Orders(msgspec.Struct, frozen=True):
    settings: bytes
    rebuild: bool  # the active model has no build that this host can use


def work(settings: Settings, rebuild: bool) -> None:
    with Database.open(settings) as database, database.trainer(wait=False) as held:
        if not held:
            sys.exit(os.EX_TEMPFAIL)
        keep_up(settings, database, rebuild)


def main() -> None:
    # One core, so that extraction forks no workers and scoring keeps the others.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.nice(19)
    capture_logging()
    orders = msgspec.json.decode(sys.stdin.buffer.readline(), type=Orders)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        work(decode_settings(orders.settings), orders.rebuild)
    except (SpamfilterError, OSError) as error:
        log.error("the refit failed: %s", error)
        sys.exit(1)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
