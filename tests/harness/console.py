import os
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from portal import paths
from tests.harness.databases import ROOT, copy_sqlite, new_database
from tests.harness.waiting import TIMEOUT, eventually

ENDED = ("succeeded", "failed", "stopped")
TRAINSHED = [sys.executable, "-m", "portal"]


def clean_environment():
    """The caller's, less what would point a test console at their own data, or slow its start."""
    own = ("TRAINSHED_", "DATABASE_URL", "REDIS_URL", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)}


def migrate(url):
    with tempfile.TemporaryDirectory() as data_dir:
        env = clean_environment() | {"DATABASE_URL": url, "TRAINSHED_DATA_DIR": data_dir}
        subprocess.run([*TRAINSHED, "manage", "migrate", "--verbosity=0"], env=env, cwd=ROOT, check=True)


class Console:
    """A real `trainshed up`, with its own data folder and Redis."""

    def __init__(self, folder, env=None, program=TRAINSHED, migrated=True):
        self.folder = folder
        self.data_dir = folder / "data"
        self.program = program
        (folder / "home").mkdir(exist_ok=True)
        own = {
            "HOME": str(folder / "home"),  # Or a local job's shell would run the developer's .bashrc.
            "TRAINSHED_DATA_DIR": str(self.data_dir),
            "DATABASE_URL": new_database(migrate if migrated else None),
        }
        self.env = clean_environment() | own | (env or {})
        if migrated and not self.env["DATABASE_URL"]:
            copy_sqlite(self.data_dir / "trainshed.sqlite3", migrate)
        if program is TRAINSHED:
            self.env["PYTHONPATH"] = str(ROOT)
        self.redis_url = f"unix://{paths.redis_socket(self.data_dir.resolve())}"
        self.port = 0
        self.process = self.token = self.api = None
        self.log_file = folder / "console.log"
        self.log_file.touch()

    @property
    def output(self):
        return self.log_file.read_text(errors="replace")

    def start(self):
        """After a stop, it starts again on the same port and data."""
        earlier = len(self.output)
        with self.log_file.open("a") as log:
            argv = [*self.program, "up", f"--port={self.port}"]
            self.process = subprocess.Popen(argv, env=self.env, cwd=self.folder, stdout=log, stderr=log)

        def address():
            if self.process.poll() is not None:
                raise RuntimeError(f"The console did not start:\n{self.output}")
            return re.search(r"ready at (http://127.0.0.1:(\d+))", self.output[earlier:])

        self.url, self.port = eventually(address, timeout=240, interval=0.1).groups()
        if self.token is None:
            self.password = re.search(r"shown only now: (\S+)", self.output)[1]
            self.token = self.run("token", "admin").strip()
        self.api = self.api or self.client(self.token)
        return self

    def stop(self):
        """As Ctrl-C does."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(TIMEOUT)

    def restart(self):
        self.stop()
        self.start()

    def part(self, name):
        """The running psutil.Process of "web", "worker", "watcher" or "redis", or None."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                is_redis = child.name().startswith(("redis", "valkey"))
                if is_redis if name == "redis" else name in child.cmdline():
                    return child
        return None

    def freeze(self, name):
        """Suspends a part and returns it, but not while it holds SQLite's one lock, which would stop all."""
        process = self.part(name)
        file = ":memory:" if self.env["DATABASE_URL"] else self.data_dir / "trainshed.sqlite3"
        with closing(sqlite3.connect(file, TIMEOUT)) as database:
            database.execute("BEGIN IMMEDIATE")
            process.suspend()
            eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        return process

    def close(self):
        if self.process and self.process.poll() is None:
            self.stop()
        if self.api:
            self.api.close()
        # Local jobs outlive their console by design.
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):  # Another test's process may be in too deep a folder.
                if Path(process.cwd()).is_relative_to(self.data_dir):
                    process.kill()

    def run(self, *arguments):
        """Runs another `trainshed` command on this console's data, and returns its output."""
        argv = [*self.program, *arguments]
        result = subprocess.run(argv, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def shell(self, code):
        """Runs Python with Django loaded on this console's database, and returns what it printed."""
        return self.run("manage", "shell", "--no-imports", "--command", code)

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=TIMEOUT, trust_env=False)

    def session(self, username="admin", password=None):
        """An httpx client for the pages, signed in through the form."""
        client = httpx.Client(base_url=self.url, timeout=TIMEOUT, trust_env=False)
        form = client.get("/login/?next=/healthz")
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form.text)[1]
        fields = {"username": username, "password": password or self.password, "csrfmiddlewaretoken": token}
        assert client.post(form.url, data=fields).status_code == 302, f"{username} could not sign in"
        return client

    def post(self, path, body=None):
        response = self.api.post(path, json=body)
        assert response.is_success, f"{response.status_code}: {response.text}"
        return response.json() if response.content else None

    def submit(self, spec):
        """Returns the new job's ID."""
        return self.post("jobs/", spec)["id"]

    def job(self, job_id):
        return self.api.get(f"jobs/{job_id}/").raise_for_status().json()

    def wait(self, job_id, *states, timeout=240):
        """Returns the job once it is in one of the states (default: ended); fails if it ends otherwise."""
        __tracebackhide__ = True
        states = states or ENDED

        def settled():
            job = self.job(job_id)
            assert job["state"] in (*states, *ENDED), f"still {job['state']}: {job['reason']}"
            return job

        job = eventually(settled, timeout)
        if job["state"] not in states:  # Not an assertion, which `eventually` would take for "not yet".
            pytest.fail(f"{job['state']}: {job['reason']}\n{self.logs(job_id)[-3000:]}")
        return job

    def logs(self, job_id, **query):
        """What is stored now. A job's last lines may be stored after it ends: see `final_logs`."""
        return self.api.get(f"jobs/{job_id}/logs/", params=query).raise_for_status().text

    def final_logs(self, job_id, **query):
        """The whole log, once the job has ended and all of it is stored."""

        def complete():
            response = self.api.get(f"jobs/{job_id}/logs/", params=query).raise_for_status()
            return response.headers["Log-Complete"] == "true" and response

        return eventually(complete, timeout=240).text
