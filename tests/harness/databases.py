"""Databases for consoles. Most are copies of one that is migrated, which saves each console eight seconds."""

import fcntl
import hashlib
import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]


@cache
def _template_name():
    sources = [ROOT / "requirements.lock", *sorted(ROOT.glob("*/migrations/*.py"))]
    return f"trainshed_{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:16]}"


@contextmanager
def _in_turn():
    folder = Path(tempfile.gettempdir(), f"{_template_name()}-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def new_database(migrate=None):
    """A PostgreSQL database if TEST_DATABASE_URL names a server. Without `migrate(url)`, it is empty."""
    if not (server := os.environ.get("TEST_DATABASE_URL")):
        return ""
    name, address = f"console_{secrets.token_hex(6)}", server.rpartition("/")[0]
    template = _template_name() if migrate else "template1"
    with _in_turn(), psycopg.connect(server, autocommit=True) as connection:
        if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [template]).rowcount:
            connection.execute(f"CREATE DATABASE {name}")
            migrate(f"{address}/{name}")
            connection.execute(f"ALTER DATABASE {name} RENAME TO {template}")
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{address}/{name}"


def copy_sqlite(file, migrate):
    with _in_turn() as folder:
        if not (template := folder / "template").exists():
            migrate(f"sqlite:///{folder}/draft")
            (folder / "draft").rename(template)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(template, file)
