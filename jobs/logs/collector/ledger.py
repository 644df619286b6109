"""What the collector reads from the database, and the one field that it writes."""

from typing import NamedTuple

from django.db import transaction

from accounts.hints import hint
from jobs.lifecycle.agenda import kick
from jobs.models import Attempt, Instance, Job, State
from jobs.states import ENDED_INSTANCE_STATES
from pools.models import Pool


class Key(NamedTuple):
    """An instance as the watcher knows it: a pod by its name, a process by its rank."""

    job_id: str
    attempt: int
    pod: str = ""
    rank: int | None = None


class Owed(NamedTuple):
    """An instance whose log is not yet stored to its end."""

    pool: Pool
    rank: int
    started: bool
    over: bool


def undrained_instance(key: Key) -> Instance | None:
    which = {"name": key.pod} if key.pod else {"rank": key.rank}
    instances = Instance.objects.filter(
        attempt__job=key.job_id, attempt__number=key.attempt, logs_drained=False
    )
    return instances.filter(**which).only("rank").first()


def owed(released_too: bool) -> dict[Key, Owed]:
    """Only attempts that are not released have an index, so the others are for the first sweep alone."""
    instances = Instance.objects.filter(logs_drained=False).order_by()
    if not released_too:
        instances = instances.filter(attempt__in=Attempt.objects.filter(released_at=None))
    fields = ("attempt__job", "attempt__number", "pool", "name", "rank", "started_at", "state", "alive")
    rows = list(instances.values_list(*fields))
    pools = {pool.name: pool for pool in Pool.objects.filter(name__in={row[2] for row in rows})}
    found = {}
    for job_id, attempt, pool_name, name, rank, started_at, state, alive in rows:
        if pool := pools.get(pool_name):
            key = Key(job_id, attempt, rank=rank) if pool.local else Key(job_id, attempt, pod=name)
            found[key] = Owed(pool, rank, bool(started_at), over=state in ENDED_INSTANCE_STATES and not alive)
    return found


@transaction.atomic
def record_drained(instance_ids: dict[Key, int]) -> None:
    # Jobs are locked before their instances, as the reconciler does, or PostgreSQL deadlocks.
    job_ids = sorted({key.job_id for key in instance_ids})
    for job_id in job_ids:
        kick(job_id)
    ending = Job.objects.filter(pk__in=job_ids).exclude(state=State.RUNNING)
    for job_id in ending.values_list("pk", flat=True):
        hint(f"job.{job_id}")  # The diagnosis on its page may change.
    Instance.objects.filter(pk__in=instance_ids.values()).update(logs_drained=True)
