from io import BytesIO
from math import inf
from unittest.mock import AsyncMock, Mock

from jobs.logs.export import as_text
from jobs.logs.store import Log, Selection, Source, Writer, attempt_dir
from jobs.models import Attempt, Instance, Job
from jobs.planning.plan import new_job_id
from jobs.watcher.collector.open_logs import LogSettings, OpenLogs
from jobs.watcher.leases import Leases
from jobs.watcher.shards import SHARDS
from tests.factories import make_user, make_workspace

SECOND = 10**9
NOON = 1_767_268_800 * SECOND  # 2026-01-01T12:00:00Z
PROGRAM = Selection(sources=frozenset({Source.PROGRAM}))


def put(writer, text, rank=0, source=Source.PROGRAM, time=NOON):
    texts = BytesIO(text.encode() if isinstance(text, str) else text).readlines()
    writer.append(rank, source, texts, [time] * len(texts))
    writer.flush()


def stored(directory, selection=PROGRAM):
    return b"".join(as_text(Log(directory), selection))


def open_log(job_id, *secrets, maintenance=None):
    maintenance = maintenance or Mock(trim=AsyncMock(return_value=2**40))
    return OpenLogs(maintenance, AsyncMock(return_value=LogSettings(set(secrets), False)), Mock()).open(
        (job_id, 1)
    )


def all_shards():
    """The leases of a watcher that has every job for good."""
    leases = Leases()
    leases.note(frozenset(SHARDS), inf)
    return leases


def writer_of(job, attempt=1):
    return Writer(attempt_dir(job.id, attempt))


def make_job(instances=1, state="running", owner=None, pool="local", spec=None, job_id="", **instance_fields):
    """A job with one attempt, as the reconciler would have recorded it."""
    workspace = make_workspace()
    job_id = job_id or new_job_id()
    job = Job.objects.create(
        id=job_id,
        name="train",
        kind="pytorch",
        workspace=workspace,
        owner=owner or make_user(f"owner-{job_id}", workspace),
        state=state,
        instance_count=instances,
        spec=spec or {"name": "train", "kind": "pytorch", "tasks": [{"pool": pool, "command": "true"}]},
    )
    add_attempt(job, 1, state, pool, **instance_fields)
    return job


def add_attempt(job, number, state, pool="local", **instance_fields):
    job.attempt_number, job.state = number, state
    job.save()
    attempt = Attempt.objects.create(job=job, number=number, state=state)
    Instance.objects.bulk_create(
        Instance(
            attempt=attempt,
            pool=pool,
            name=f"train-{job.id}-{number}-{rank}",
            role="worker" if rank else "master",
            rank=rank,
            **instance_fields,
        )
        for rank in range(job.instance_count)
    )
    return attempt
