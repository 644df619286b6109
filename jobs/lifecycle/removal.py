"""Removes what is no longer wanted: a deleted job, and what a crash left behind in a pool."""

import logging
from contextlib import suppress

from django.db.models import Exists, OuterRef
from django.utils import timezone

from jobs import logs
from jobs.lifecycle import local
from jobs.lifecycle.ledger import announce
from jobs.models import Attempt, Job
from jobs.render import RBAC, labels
from jobs.render.operators import RESOURCES
from jobs.render.scheduling import VOLCANO_GROUPS
from pools.installation import installation_id
from pools.kube import Cluster, Refused, Unreachable
from pools.models import Allocation, Pool

logger = logging.getLogger(__name__)

KINDS = [
    *RESOURCES.values(),  # First, or an operator would bring its pods back.
    *(("v1", kind) for kind in ("Pod", "Service", "Secret", "ConfigMap", "ServiceAccount")),
    *((f"{RBAC}/v1", kind) for kind in ("Role", "RoleBinding")),
    VOLCANO_GROUPS,
]


def remove_job(job: Job) -> None:
    logs.remove(job.pk)
    Job.objects.filter(pk=job.pk).delete()
    announce(job)


def release_stray_allocations() -> None:
    """The admitter may give a place to a job in the very moment that it is stopped."""
    attempts = Attempt.objects.filter(job=OuterRef("job_id"), number=OuterRef("attempt"), released_at=None)
    strays = Allocation.objects.filter(released_at=None).exclude(Exists(attempts))
    if strays.exists():
        strays.update(released_at=timezone.now())


def remove_orphans(pool: Pool) -> None:
    """Objects are listed before attempts are read, so one made in between is never taken for an orphan."""
    if pool.local:
        folders = list(local.instances_root().glob("*-*-*"))
        live = _live_attempts()
        if orphans := [folder for folder in folders if tuple(folder.name.split("-")[:2]) not in live]:
            local.remove(orphans)
        return
    with suppress(Unreachable):
        for api_version, kind in KINDS:
            with suppress(Refused):  # Such as a kind that the cluster does not have.
                _remove_orphans_of_kind(pool, api_version, kind)


def _remove_orphans_of_kind(pool: Pool, api_version: str, kind: str) -> None:
    cluster = Cluster(pool)
    ours = {labels.INSTALLATION: installation_id()}
    found = cluster.list(api_version, kind, f"{labels.selector(ours)},{labels.JOB},{labels.ATTEMPT}")
    marks = (each["metadata"]["labels"] for each in found)
    owners = {(each[labels.JOB], each[labels.ATTEMPT]) for each in marks}
    for job_id, attempt in owners and owners - _live_attempts():
        logger.warning("Removing an orphaned %s of job %s from pool %s", kind, job_id, pool)
        cluster.delete_all(api_version, kind, ours | {labels.JOB: job_id, labels.ATTEMPT: attempt})


def _live_attempts() -> set[tuple[str, str]]:
    unreleased = Attempt.objects.filter(released_at=None).order_by().values_list("job_id", "number")
    return {(job_id, str(number)) for job_id, number in unreleased}
