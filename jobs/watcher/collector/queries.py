"""What the collector reads from the database, and the one field that it writes."""

import logging
from typing import NamedTuple

from django.db import DatabaseError, transaction

from core.broadcasts import broadcast
from jobs.logs.copying import has_log_path
from jobs.models import ENDED_INSTANCE_STATES, Attempt, Instance, Job, State
from jobs.models.secrets import secrets_given
from jobs.models.work_queue import enqueue
from jobs.watcher.collector.maintenance import LogKey
from jobs.watcher.collector.open_logs import LogSettings
from pools.models import Pool

logger = logging.getLogger(__name__)


class InstanceKey(NamedTuple):
    job_id: str
    attempt: int
    name: str

    @property
    def log(self) -> tuple[str, int]:
        return self.job_id, self.attempt


class UncollectedInstance(NamedTuple):
    """An instance whose log is not yet stored to its end."""

    pool: Pool
    rank: int
    started: bool
    over: bool


def find_uncollected(keys: list[InstanceKey]) -> dict[InstanceKey, Instance]:
    job_ids, names = {key.job_id for key in keys}, {key.name for key in keys}
    instances = Instance.objects.filter(attempt__job__in=job_ids, name__in=names, logs_drained=False)
    rows = instances.order_by().values_list("attempt__job", "attempt__number", "name", "pk", "rank")
    return {InstanceKey(*row[:3]): Instance(pk=row[3], rank=row[4]) for row in rows}


def has_run(instance_id: int) -> bool:
    return Instance.objects.filter(pk=instance_id).exclude(started_at=None, exit_code=None).exists()


def find_settings(logs: list[LogKey]) -> dict[LogKey, LogSettings]:
    """Leave out an attempt whose secrets cannot be read."""
    attempts = Attempt.objects.filter(job__in={job_id for job_id, _number in logs}).select_related("job")
    try:
        rows = list(attempts.only("number", "secrets", "job__secrets", "job__spec"))
    except DatabaseError:
        raise
    except Exception:
        if len(logs) > 1:
            return {key: found for log in logs for key, found in find_settings([log]).items()}
        logger.exception("The secrets of job %s cannot be read.", logs[0][0])
        return {}
    return {
        (each.job_id, each.number): LogSettings(secrets_given(each), has_log_path(each.job)) for each in rows
    }


def namespaces_of(job_id: str, number: int) -> dict[str, str]:
    """Return an attempt's namespaces, by pool."""
    pools = Attempt.objects.values_list("resolved__pools", flat=True).get(job=job_id, number=number)
    return {name: pool["namespace"] for name, pool in pools.items()}


def list_uncollected(released_too: bool) -> dict[InstanceKey, UncollectedInstance]:
    """Return the instances whose logs are incomplete. Released attempts have no index: ask rarely."""
    instances = Instance.objects.filter(logs_drained=False).order_by()
    if not released_too:
        instances = instances.filter(attempt__in=Attempt.objects.unreleased())
    fields = ("attempt__job", "attempt__number", "name", "pool", "rank", "started_at", "state", "alive")
    rows = list(instances.values_list(*fields))
    pools, found = {name: _read_pool(name) for name in {row[3] for row in rows}}, {}
    for job_id, attempt, name, pool_name, rank, started_at, state, alive in rows:
        if pool := pools[pool_name]:
            over = state in ENDED_INSTANCE_STATES and not alive
            found[InstanceKey(job_id, attempt, name)] = UncollectedInstance(
                pool, rank, bool(started_at), over
            )
    return found


def _read_pool(name: str) -> Pool | None:
    try:
        return Pool.objects.filter(name=name).first()
    except DatabaseError:
        raise  # Or the followers of a pool that is left out would give up.
    except Exception:
        logger.exception("Pool %s cannot be read, so its logs are not collected.", name)
        return None


@transaction.atomic
def record_collected(instance_ids: dict[InstanceKey, int]) -> None:
    # Jobs are locked before their instances, as the reconciler does, or PostgreSQL deadlocks.
    job_ids = sorted({key.job_id for key in instance_ids})
    for job_id in job_ids:
        enqueue(job_id)
    ending = Job.objects.filter(pk__in=job_ids).exclude(state=State.RUNNING)
    for job_id in ending.values_list("pk", flat=True):
        broadcast(f"job.{job_id}")  # The diagnosis on its page may change.
    Instance.objects.filter(pk__in=instance_ids.values()).update(logs_drained=True)
