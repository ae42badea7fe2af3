"""A real PostgreSQL server on loopback."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.programs import eventually, free_port, program, running


class Postgres:
    def __init__(self, directory):
        self.port = free_port()
        self._directory = directory
        self._programs = Path(program("services", "postgres")).parent
        self._options = {"cwd": directory, "env": {"LC_ALL": "C"}}
        self._running = contextlib.ExitStack()
        if os.geteuid() == 0:
            self._hand_to_nobody()
        initdb = [self._programs / "initdb", "--username=presync", "--auth=trust", "--encoding=UTF8"]
        subprocess.run([*initdb, "--no-sync", "data"], check=True, capture_output=True, **self._options)

    def url(self, database="postgres", port=None):
        return f"postgresql://presync@127.0.0.1:{port or self.port}/{database}"

    def new_database(self):
        """The name of an empty one."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        settings = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "dynamic_shared_memory_type=mmap"]
        argv = [self._programs / "postgres", "-D", "data", *settings]
        self._process = self._running.enter_context(running(argv, self._directory / "log", **self._options))
        eventually(self._answers, "PostgreSQL")

    def stop(self):
        """As in a crash: no checkpoint, and every connection is cut."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        self._running.close()

    def _answers(self):
        assert self._process.poll() is None, (self._directory / "log").read_text()
        with contextlib.suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")

    def _hand_to_nobody(self):
        """PostgreSQL refuses to run as root."""
        nobody = pwd.getpwnam("nobody")
        os.chown(self._directory, nobody.pw_uid, nobody.pw_gid)
        self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if not all(parent.stat().st_mode & stat.S_IXOTH for parent in self._programs.parents):
            shutil.copytree(self._programs.parent, self._directory / "programs", symlinks=True)
            self._programs = self._directory / "programs" / "bin"


@contextlib.contextmanager
def postgres():
    with tempfile.TemporaryDirectory(prefix="postgres-") as directory:
        server = Postgres(Path(directory))
        server.start()
        try:
            yield server
        finally:
            server.stop()
