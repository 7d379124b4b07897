"""PostgreSQL as sites really run it: old encodings, several hosts, and behind PgBouncer."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from spamfilterd.base.errors import SpamfilterError
from spamfilterd.settings.load import Settings
from spamfilterd.store.database import Database
from tests.support.daemon import HAM, Daemon, free_port, is_listening, wait_for
from tests.support.postfix import PATH
from tests.support.require import require

PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {postgres.dir}/users
pool_mode = {mode}
"""


@contextmanager
def pgbouncer(postgres, mode):
    """Gives the URL of an empty database behind it."""
    require(program := shutil.which("pgbouncer", path=PATH), "Debian's pgbouncer package")
    port, config = free_port(), postgres.dir / "pgbouncer.ini"
    config.write_text(PGBOUNCER.format(postgres=postgres, port=port, mode=mode))
    (postgres.dir / "users").write_text(f'"{postgres.user}" "{postgres.password}"\n')
    with subprocess.Popen([program, "-q", config], user=postgres.dir.owner()) as process:
        try:
            wait_for(lambda: is_listening(port), "PgBouncer")
            yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()


def assert_learns(tmp_path, postgres, url):
    config = f'store = "{url}"\nstore_password_file = "{postgres.password_file}"\n'
    with Daemon(tmp_path, config, workers=1) as daemon:
        before = daemon.score(HAM)
        assert daemon.cli("learn", "spam", input=HAM).returncode == 0
        wait_for(lambda: daemon.score(HAM) > before, "the label to count")
        assert daemon.cli("learn", "ham", "--user", "юля", input=HAM).returncode == 0
        assert "юля" in daemon.cli("ledger", "list").stdout
        assert daemon.cli("learn", "forget", input=HAM).returncode == 0
        assert daemon.metric("learner_restarts_total") == 0


def setting(tmp_path, postgres, url, name="lock_timeout"):
    settings = Settings(state_dir=tmp_path, store=url, store_password_file=postgres.password_file)
    with Database.open(settings) as database, database.read() as connection:
        return connection.exec_driver_sql(f"SHOW {name}").scalar()


def test_a_sql_ascii_database(tmp_path, postgres):
    assert_learns(tmp_path, postgres, postgres.new_database("SQL_ASCII"))


def test_an_encoding_that_cannot_hold_all_text_is_refused(tmp_path, postgres):
    with pytest.raises(SpamfilterError, match="is in LATIN1"):
        setting(tmp_path, postgres, postgres.new_database("LATIN1"))


def test_several_hosts_of_which_the_first_is_down(tmp_path, postgres):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},")
    assert_learns(tmp_path, postgres, url)


def test_the_admins_options_stand_beside_ours(tmp_path, postgres):
    url = postgres.new_database() + "?options=-c%20lock_timeout%3D7s"
    assert setting(tmp_path, postgres, url) == "7s"
    assert setting(tmp_path, postgres, url, "idle_in_transaction_session_timeout") == "2min"


def test_pgbouncer_in_session_mode(tmp_path, postgres):
    with pgbouncer(postgres, "session") as url:
        assert_learns(tmp_path, postgres, url)


def test_pgbouncer_in_transaction_mode_is_refused(tmp_path, postgres):
    with pgbouncer(postgres, "transaction") as url, pytest.raises(SpamfilterError) as error:
        setting(tmp_path, postgres, url)
    assert "pool_mode = session" in str(error.value)
