"""How long the history takes to search, and what it adds to a message's CPU time.

    python -m benchmarks.history CORPORA [--postgresql] [--entries 1000000]

The store is filled with entries for 300 users over 13 days, with the Subjects and authors of
`spamassassin/test`. Then two daemons, one of them without a history, take the same mail in turn.
Their CPU time is that of all their processes, and of PostgreSQL's.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.load import mail, milter, stores
from benchmarks.load.usage import cpu_seconds
from spamfilterd.admin import history, report
from spamfilterd.admin.access import OpenStore
from spamfilterd.admin.history import Query
from spamfilterd.server.history_feed import GATHER_SECONDS
from spamfilterd.settings.load import load_settings
from spamfilterd.store import history as tables
from spamfilterd.store.database import Database
from tests.support.daemon import Daemon
from tests.support.postgres import Postgres

USERS = stores.user_names(300)
USER = USERS[7]
SEARCHES = {
    "The newest 50": (Query(), None),
    "A common word of the Subject": (Query(subject="free"), None),
    "A Subject that is not there": (Query(subject="yesterday's invoice"), None),
    "A sender that is not there": (Query(sender="nobody@example"), None),
    "A recipient and a rare Subject": (Query(recipient="user7@", subject="invoice"), None),
    "A queue id": (Query(queue_id="4Q00000007"), None),
    "A user's own newest 50": (Query(), [USER]),
    "A user's own, by a Subject that is not there": (Query(subject="yesterday"), [USER]),
}


def timed(work, other_pids, times=5):
    """The median time and CPU time, as two cells of a table."""
    taken = []
    for _ in range(times):
        began, cpu = time.perf_counter(), time.process_time() + cpu_seconds(other_pids)
        work()
        wall = time.perf_counter() - began
        taken.append((wall, time.process_time() + cpu_seconds(other_pids) - cpu))
    wall, cpu = (1000 * statistics.median(column) for column in zip(*taken, strict=True))
    return f"{wall:.0f} ms | {cpu:.0f} ms of CPU"


def time_searches(store, other_pids):
    for name, (query, addresses) in SEARCHES.items():
        took = timed(partial(history.search, store, query, addresses), other_pids)
        print(f"| {name} | {took} |", flush=True)
    print(f"| The whole report | {timed(partial(report.report, store), other_pids, 1)} |")
    with store.database.read() as connection:
        print(f"| Size, as the limit counts it | {tables.total_size(connection) >> 20} MiB |")


def cpu_ms(daemon, messages, other_pids):
    """For each message: of all processes, and of those that are not workers."""
    path, pids = Path(daemon.socket.removeprefix("unix:")), [daemon.pid, *other_pids]
    scripts = list(map(milter.Encoder(path).encode, messages))
    before, workers_before = cpu_seconds(pids), cpu_seconds(daemon.workers)
    milter.replay(path, scripts, 8)
    time.sleep(GATHER_SECONDS + 0.3)  # for the last batch to be written
    total, workers = cpu_seconds(pids) - before, cpu_seconds(daemon.workers) - workers_before
    assert daemon.metric("errors_total") == 0
    return 1000 * total / len(messages), 1000 * (total - workers) / len(messages)


def compare_cpu(kept, none, messages, other_pids, rounds):
    pairs, outside = [], []
    for number in range(rounds + 1):
        order = (kept, none) if number % 2 else (none, kept)
        took = {daemon: cpu_ms(daemon, messages, other_pids) for daemon in order}
        pairs.append((took[kept][0], took[none][0]))
        outside.append(took[kept][1] - took[none][1])
    shares = sorted(100 * (with_it / without - 1) for with_it, without in pairs[1:])
    with_it, without = map(statistics.median, zip(*pairs[1:], strict=True))
    print(
        f"| CPU per message | {with_it:.3f} ms with the history, {without:.3f} ms without: "
        f"{statistics.median(shares):+.1f}% ({shares[0]:+.1f} to {shares[-1]:+.1f}) |"
    )
    print(f"| Of that, added outside the workers | {statistics.median(outside[1:]):.3f} ms |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    messages = mail.corpus(options.corpora / "spamassassin/test")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        configs, other_pids = ["", ""], []
        if options.postgresql:
            server = stack.enter_context(Postgres(fsync=True))
            other_pids = [int((server.data / "postmaster.pid").read_text().split()[0])]
            password = f'store_password_file = "{server.password_file}"\n'
            configs = [f'store = "{server.new_database()}"\n{password}' for _ in configs]
        kept = Daemon(Path(folder, "kept"), configs[0])
        none = Daemon(Path(folder, "none"), configs[1] + "history_days = 0")
        settings = load_settings(kept.config, state_dir=kept.state_dir)
        with Database.open(settings) as database:
            store = OpenStore(settings, database, print)
            stores.add_history(store, messages, USERS, options.entries)
            if options.postgresql:  # as autovacuum would have, over those days
                with database.backend.engine.connect() as connection:
                    connection.execution_options(isolation_level="AUTOCOMMIT")
                    connection.exec_driver_sql("VACUUM ANALYZE")
            time_searches(store, other_pids)
        with kept, none:
            for words in ([], ["--subject", "yesterday's invoice"]):
                took = timed(partial(kept.cli, "history", *words), [kept.pid, *other_pids])
                print(f"| The command `history {' '.join(words)}` | {took.split(' |')[0]} |")
            compare_cpu(kept, none, messages, other_pids, options.rounds)


if __name__ == "__main__":
    main()
