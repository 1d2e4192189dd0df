"""A real PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from whyserve.serving.launcher import free_port


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth=trust", "--username=whyserve", "--no-sync", "--encoding=UTF8")
        self._count = 0

    def _run(self, name, *arguments):
        command = [self._programs / name, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "-l", self._folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def use_tls(self, *files):
        """With a certificate and its key. Plain connections go on working."""
        for file, name in zip(files, ("server.crt", "server.key"), strict=True):
            (copy := shutil.copy(file, self._folder / "data" / name)).chmod(0o600)
            if self._user:
                shutil.chown(copy, self._user)
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write("ssl = on\n")
        self._run("pg_ctl", "reload")

    def new_database(self):
        import psycopg

        self._count += 1
        base = f"postgresql://whyserve:hunter2@127.0.0.1:{self._port}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE store{self._count}")
        return f"{base}/store{self._count}"


@contextmanager
def running_postgres(initdb):
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(Path(initdb).resolve().parent, Path(folder))
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
