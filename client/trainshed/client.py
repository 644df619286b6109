"""What a program can do with a console. Libraries load when they are used, so the command starts fast."""

import secrets
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from trainshed import credentials, names
from trainshed.errors import TrainshedError
from trainshed.logs import POLL_SECONDS, LogReader, lines_of
from trainshed.records import Job, Sweep, Trial

if TYPE_CHECKING:
    from trainshed.forwarding import Forwarder
    from trainshed.remote_command import RemoteCommand

JobName = str | Job  # An ID, the start of one, a name, or the address of a page.
SweepName = str | Sweep
Spec = Mapping[str, Any]
LocalPath = str | PathLike[str]
Awaited = TypeVar("Awaited", Job, Sweep)
PAGE_SIZE = 200
METRICS_SECONDS = 10


class Client:
    """Without a URL and a token, it takes $TRAINSHED_URL and $TRAINSHED_TOKEN, or those of `trainshed login`.

    Every method raises TrainshedError if the console refuses. With `progress`, transfers show a bar.
    """

    def __init__(self, url: str = "", token: str = "", *, progress: bool = False) -> None:
        from trainshed.api import Api

        self.api, self.progress = Api(credentials.load(url, token)), progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.api.close()

    def submit(
        self, spec: Spec, *, code: LocalPath | None = None, key: str = "", secrets_from: JobName = ""
    ) -> Job:
        """Submit a job, with the folder `code` as its code directory. A repeated `key` gives its first."""
        return Job.of(self._create("jobs/", self._with_code(spec, code), key, secrets_from))

    def clone(self, job: JobName, *, code: LocalPath | None = None, **fields: Any) -> Job:
        """Submit a job's spec again, with a new output folder, and with these of its fields replaced."""
        original = self.job(job)
        return self.submit(original.spec | {"continues": None} | fields, code=code, secrets_from=original)

    def job(self, job: JobName) -> Job:
        """Return the job as it is now."""
        return Job.of(self.api.call("GET", self.path(job)))

    def jobs(self, *, limit: int | None = None, **filters: Any) -> Iterator[Job]:
        """Yield jobs, newest first. The filters are those of `GET jobs/`."""
        return map(
            Job.of, islice(self.api.rows("jobs/", limit=min(limit or PAGE_SIZE, PAGE_SIZE), **filters), limit)
        )

    def wait(self, job: JobName, *, timeout: float | None = None) -> Job:
        """Return the job once it has ended, however it did, with its final metrics. Raises TimeoutError."""
        path = self.path(job)
        ended = self._until_ended(lambda: Job.of(self.api.call("GET", path)), timeout)
        deadline = time.monotonic() + METRICS_SECONDS
        while ended.data["metrics_pending"] and time.monotonic() < deadline:
            time.sleep(0.2)
            ended = self.job(ended)
        return ended

    def stop(self, job: JobName, *, reason: str = "") -> Job:
        return Job.of(self.api.call("POST", f"{self.path(job)}stop/", json={"reason": reason}))

    def delete(self, job: JobName) -> None:
        self.api.call("DELETE", self.path(job))

    def set_labels(self, job: JobName, labels: Mapping[str, str] | Sequence[str]) -> Job:
        return Job.of(self.api.call("PUT", f"{self.path(job)}labels/", json={"labels": labels}))

    def logs(self, job: JobName, *, follow: bool = False, **query: Any) -> Iterator[str]:
        """Yield the log's lines, and with `follow` until the job ends. The query is that of `GET logs/`."""
        from trainshed.api import patiently

        reader = LogReader(self.api, self.job_id(job), query)
        yield from lines_of(reader.read())
        while follow and not reader.complete:
            time.sleep(0.3)
            yield from lines_of(patiently(partial(reader.read, POLL_SECONDS)))

    def curves(self, job: JobName, **query: Any) -> list[dict[str, Any]]:
        return self._caught_up(f"{self.path(job)}curves/", query)["curves"]

    def compare(self, *jobs: JobName) -> dict[str, Any]:
        """Return the `jobs`, the `differences` in their settings, and their `curves`."""
        return self._caught_up("jobs/compare/", {"job": [self.job_id(job) for job in jobs]})

    def sweep(
        self, spec: Spec, parameters: Spec, *, code: LocalPath | None = None, key: str = "", **settings: Any
    ) -> Sweep:
        """Start a sweep. The settings are those of `POST sweeps/`, such as `max_running`."""
        request = {"spec": self._with_code(spec, code), "parameters": parameters, **settings}
        return Sweep.of(self._create("sweeps/", request, key))

    def get_sweep(self, sweep: SweepName) -> Sweep:
        return Sweep.of(self.api.call("GET", self._sweep_path(sweep)))

    def sweeps(self, *, limit: int | None = None) -> Iterator[Sweep]:
        return map(
            Sweep.of, islice(self.api.rows("sweeps/", limit=min(limit or PAGE_SIZE, PAGE_SIZE)), limit)
        )

    def trials(self, sweep: SweepName) -> list[Trial]:
        return [
            Trial.of(each) for each in self.api.rows(f"{self._sweep_path(sweep)}trials/", limit=PAGE_SIZE)
        ]

    def wait_for_sweep(self, sweep: SweepName, *, timeout: float | None = None) -> Sweep:
        path = self._sweep_path(sweep)
        return self._until_ended(lambda: Sweep.of(self.api.call("GET", path)), timeout)

    def stop_sweep(self, sweep: SweepName) -> Sweep:
        return Sweep.of(self.api.call("POST", f"{self._sweep_path(sweep)}stop/"))

    def delete_sweep(self, sweep: SweepName) -> None:
        self.api.call("DELETE", self._sweep_path(sweep))

    def files(self, job: JobName, path: str = "", *, pool: str = "", node: str = "") -> list[dict[str, Any]]:
        """List a folder within the job's output folder."""
        return list(self.api.rows(f"{self.path(job)}output/", path=path, pool=pool, node=node))

    def download(
        self, job: JobName, path: str = "", to: LocalPath = ".", *, pool: str = "", node: str = ""
    ) -> Path:
        """Fetch a file or folder of the job's output, into `to` if that is a folder, or else as `to`."""
        from trainshed.downloads import download

        place = {name: value for name, value in {"pool": pool, "node": node}.items() if value}
        return download(self.api, self.job_id(job), {"path": path, **place}, Path(to), self.progress)

    def exec(
        self, job: JobName, command: Sequence[str], *, rank: int = 0
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command in a running instance, and return its exit code and output."""
        output = {1: bytearray(), 2: bytearray()}
        with self.start(job, command, rank=rank) as running:
            for channel, data in running.output():
                output[channel] += data
        return subprocess.CompletedProcess(command, running.exit_code, bytes(output[1]), bytes(output[2]))

    def start(
        self, job: JobName, command: Sequence[str], *, rank: int = 0, tty: bool = False, stdin: bool = False
    ) -> "RemoteCommand":
        """Start a command in a running instance, to stream its input and output."""
        from trainshed.remote_command import RemoteCommand

        return RemoteCommand(self.api, self.job_id(job), rank, command, tty=tty, stdin=stdin)

    def port_forward(self, job: JobName, port: int, *, local_port: int = 0, rank: int = 0) -> "Forwarder":
        """Return a server on this machine's loopback that leads to a port of an instance."""
        from trainshed.forwarding import Forwarder

        return Forwarder(self.api, self.job_id(job), rank, port, local_port)

    def job_id(self, job: JobName) -> str:
        return job.id if isinstance(job, Job) else names.find(self.api, "job", job)["id"]

    def path(self, job: JobName) -> str:
        """Return the job's route in the API, for `api.call`."""
        return f"jobs/{self.job_id(job)}/"

    def _sweep_path(self, sweep: SweepName) -> str:
        return (
            f"sweeps/{sweep.id if isinstance(sweep, Sweep) else names.find(self.api, 'sweep', sweep)['id']}/"
        )

    def _with_code(self, spec: Spec, code: LocalPath | None) -> Spec:
        if code is None:
            return spec
        from trainshed.uploads import upload

        if not spec.get("tasks"):
            raise TrainshedError("The spec has no task to give the code to.")
        upload_id = upload(self.api, Path(code), spec.get("workspace", ""), self.progress)
        return {
            **spec,
            "tasks": [task | {"code": {"source": "upload", "upload": upload_id}} for task in spec["tasks"]],
        }

    def _create(
        self, path: Literal["jobs/", "sweeps/"], request: Spec, key: str, secrets_from: JobName = ""
    ) -> Any:
        headers = {"Idempotency-Key": key or secrets.token_hex(16)}  # Our own retries need one too.
        query = {"secrets_from": self.job_id(secrets_from)} if secrets_from else {}
        return self.api.call("POST", path, json=request, headers=headers, params=query)

    def _caught_up(self, path: str, query: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in query.items() if value is not None}
        while (reply := self.api.call("GET", path, params=given))["behind"]:
            pass
        return reply

    def _until_ended(self, read: Callable[[], Awaited], timeout: float | None) -> Awaited:
        from trainshed.api import patiently

        started = time.monotonic()
        while not (latest := patiently(read)).ended:
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"{latest.id} is still {latest.state}.")
            time.sleep(
                min(0.25 + waited / 20, POLL_SECONDS, float("inf") if timeout is None else timeout - waited)
            )
        return latest
