import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.harness.requirements import require

ACCOUNT = "postgres"


class Postgres:
    """A server for one test to restart, on a Unix socket."""

    def __init__(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        self._pg_ctl = require(programs if os.geteuid() == 0 else None, "root, and Debian's postgresql")
        self._folder = Path(tempfile.mkdtemp(prefix="trainshed-postgres-"))  # Only root may enter pytest's.
        shutil.chown(self._folder, ACCOUNT)
        self.url = f"postgres://{ACCOUNT}@{quote(str(self._folder), safe='')}/postgres"
        self._control("init", "--options=--auth=trust --no-sync --encoding=UTF8 --locale=C")
        self.start()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def start(self):
        options = f"-k {self._folder} -c listen_addresses= -c fsync=off -c max_connections=200"
        self._control("start", "--log=log", f"--options={options}")

    def stop(self, mode):
        """The mode "fast" is a clean shutdown, and "immediate" is a crash."""
        self._control("stop", f"--mode={mode}")

    def rows(self, query, *values):
        with psycopg.connect(self.url) as connection:
            return connection.execute(query, values or None).fetchall()

    def close(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def _control(self, *arguments):
        argv = [self._pg_ctl, *arguments, "--pgdata=data", "--silent", "--timeout=240"]
        subprocess.run(argv, cwd=self._folder, user=ACCOUNT, check=True)
