"""A private PostgreSQL on loopback, with password authentication."""

import itertools
import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.support.daemon import free_port
from tests.support.require import require

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


class Postgres:
    user = "spamfilterd"
    password = "s3cret :@/%'horse"

    def __init__(self, fsync=False):
        self._fsync = fsync

    def __enter__(self):
        require(PROGRAMS and find_spec("psycopg"), "Debian's postgresql, and psycopg")
        self.dir = Path(tempfile.mkdtemp(prefix="postgres-"))
        self.data, self.password_file = self.dir / "data", self.dir / "password"
        self.password_file.write_text(self.password + "\n")
        self.port, self._numbers = free_port(), itertools.count()
        self._account = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._account:
            shutil.chown(self.dir, self._account)
            shutil.chown(self.password_file, self._account)
        setup = ["-U", self.user, "-A", "scram-sha-256", "--pwfile", self.password_file]
        self._run("initdb", "-D", self.data, "--no-sync", "-E", "UTF8", "--no-locale", *setup)
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                f"unix_socket_directories = ''\nfsync = {self._fsync}\nshared_buffers = 16MB\n"
            )
        self.start()
        return self

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.dir)

    def start(self):
        self._run("pg_ctl", "start", "-D", self.data, "-w", "-l", self.dir / "log")

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "-D", self.data, "-w", "-m", "immediate")

    def new_database(self, encoding="UTF8"):
        """The URL of an empty database."""
        name = f"store{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return f"postgresql://{self.user}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        import psycopg

        url = f"postgresql://{self.user}@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, password=self.password, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *args):
        command = [PROGRAMS.with_name(program), *args]
        result = subprocess.run(command, user=self._account, cwd=self.dir, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
