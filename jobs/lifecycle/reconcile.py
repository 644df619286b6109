"""The only writer of a job's state and of its objects in any pool."""

from django.utils import timezone

from jobs.lifecycle.actions import Action
from jobs.lifecycle.attempt_pools import AttemptPools
from jobs.lifecycle.decide import Clock
from jobs.lifecycle.holds import pass_on_end
from jobs.lifecycle.phases import Phases
from jobs.lifecycle.queued import reconcile_queued
from jobs.lifecycle.removal import remove_job, remove_late_pods
from jobs.lifecycle.replacement import name_replacements
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import Attempt, Job, Phase
from jobs.models.work_queue import claim


def reconcile(job_id: str) -> None:
    with claim(job_id) as claimed:
        if claimed is None:
            return
        job = Job.objects.get(pk=job_id)
        attempt, clock, work = job.latest_attempt, Clock(timezone.now()), UnitOfWork(job, claimed.lease)
        attempt.job = job
        work.track([attempt])

        if attempt.phase == Phase.RELEASED:
            remove_late_pods(attempt)
        if attempt.phase == Phase.QUEUED:
            reconcile_queued(job, attempt, clock, work)
        if attempt.phase not in (Phase.QUEUED, Phase.RELEASED):
            reconcile_admitted(attempt, clock, work)
        if job.finished and attempt.is_over:
            pass_on_end(job)
        if job.delete_requested_at and job.finished and attempt.phase == Phase.RELEASED:
            remove_job(job)
        claimed.wake_at = clock.wake_at


def reconcile_admitted(attempt: Attempt, clock: Clock, work: UnitOfWork) -> None:
    """Observe the pools, then decide, write and act.

    Writing comes before acting, because a result cannot be read from a pod that is gone. What an action finds
    out, such as a refusal, is decided on in another round. No action is taken twice.
    """
    pools = AttemptPools(attempt, clock, work)
    phases = Phases(pools.observe(), work)
    done: set[Action] = set()
    while True:
        actions = [action for action in phases.decide(done) if action not in done]
        work.save()
        if not actions:
            break
        pools.act(actions)
        done.update(actions)
    pools.remove_finalizers()
    name_replacements(pools.observed, work)
    work.save()
