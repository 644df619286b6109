"""Removes what is no longer wanted: a deleted job, and a pod or an allocation that came too late."""

from contextlib import suppress

from django.utils import timezone

from jobs.lifecycle.drivers.kubernetes import KubernetesDriver
from jobs.logs import retention
from jobs.models import Attempt, Job
from jobs.models.timeline import announce
from jobs.planning import ResolvedSpec, make_plan
from pools.kube import ClusterError
from pools.models import Allocation, Pool


def remove_job(job: Job) -> None:
    retention.remove(job.pk)
    Job.objects.filter(pk=job.pk).delete()
    announce(job)


def remove_late_pods(released: Attempt) -> None:
    """Delete the pods that an operator made after the attempt's end, from its cached copy of the job."""
    if not any(pool["operator"] for pool in released.resolved.get("pools", {}).values()):
        return
    plan = make_plan(ResolvedSpec.model_validate(released.resolved))
    for pool in Pool.objects.filter(name__in=plan.resolved.pools, reachable=True):
        with suppress(ClusterError):  # The search for orphans tries again.
            driver = KubernetesDriver(pool, plan, [])
            if driver.observe().instances:
                driver.delete(force=False)


def release_stray_allocations() -> None:
    # A job may be admitted in the very moment that it is stopped.
    strays = Allocation.objects.filter(released_at=None).exclude(attempt__in=Attempt.objects.unreleased())
    if strays.exists():
        Attempt.objects.filter(allocations__in=strays).update(secrets=None)
        strays.update(released_at=timezone.now())
