"""An attempt's first phase: from its creation until admission has given it a place, or refused it."""

from contextlib import suppress
from datetime import datetime

from jobs.admission import loading
from jobs.files.output import moved_outputs
from jobs.lifecycle.decide import Clock
from jobs.lifecycle.drivers.kubernetes import TIMEOUT_SECONDS
from jobs.lifecycle.holds import review_hold
from jobs.lifecycle.notifications.outbox import notify, notify_of_stop
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import HELD, Attempt, EventType, Instance, Job, Phase, Reason, State, Why, because
from jobs.models.work_queue import enqueue_admission
from jobs.planning import Invalid, JobSpec, ResolvedSpec, make_plan
from jobs.planning.demands import smallest
from jobs.submission.preflight import prepare_attempt, quota
from pools.kube import KubeClient, Unreachable
from pools.models import Pool
from pools.signals import broadcast_pools

QUOTA_RECHECK_SECONDS = 10


def reconcile_queued(job: Job, attempt: Attempt, clock: Clock, work: UnitOfWork) -> None:
    held = attempt.allocations.filter(released_at=None)
    if job.stop_requested_at:
        _end(job, attempt, State.STOPPED, job.why_stopped, clock.now)
        work.also(lambda: notify_of_stop(job))
        work.also(lambda: held.update(released_at=clock.now))
        work.also(lambda: job.attempts.update(secrets=None))  # Admission may have come since it was read.
        work.also(enqueue_admission)
    elif job.refusal:
        _end(job, attempt, State.FAILED, because(Why.INVALID, message=job.refusal), clock.now)
        work.also(lambda: notify(job, EventType.FAILED))
    elif job.reason_code in HELD:
        _hold(job, attempt, clock, work)
    elif held.exists():
        _start(job, attempt, clock.now, work)
    elif clock.passed(job.not_before, 0):
        if job.reason_code == Why.QUOTA_FULL:
            _wait_for_quota(job, clock)
        if job.reason_code != Why.QUOTA_FULL or job.has_choice:
            work.also(enqueue_admission)
    work.save()


def _hold(job: Job, attempt: Attempt, clock: Clock, work: UnitOfWork) -> None:
    why = review_hold(job, work)
    if why is None:
        job.why, job.not_before = because(Why.QUEUED), clock.now  # Its wait for resources starts here.
        work.also(enqueue_admission)
    elif why.code in HELD:
        job.why = why
    else:
        _end(job, attempt, State.STOPPED, why, clock.now)
        work.also(lambda: notify_of_stop(job))


def _end(job: Job, attempt: Attempt, state: State, why: Reason, now: datetime) -> None:
    job.finish(state, why, now)
    attempt.state, attempt.why, attempt.finished_at = state, why, now
    attempt.retry = False
    _leave_queue(job)
    attempt.enter(Phase.RELEASED, now)


def _start(job: Job, attempt: Attempt, now: datetime, work: UnitOfWork) -> None:
    attempt.refresh_from_db(fields=["resolved", "secrets"])  # Admission may have come since it was read.
    work.track([attempt])
    plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
    job.instance_count = len(plan.instances)
    job.cards = sum(each.size.accelerators for each in plan.instances)
    instances = [
        Instance(attempt=attempt, pool=each.pool, name=each.name, role=each.role, rank=each.rank)
        for each in plan.instances
    ]
    attempt.enter(Phase.STARTING, now)
    job.state = attempt.state = State.STARTING
    job.why = attempt.why = because(Why.ADMITTED)
    _leave_queue(job)
    if plan.spec.min_instances and job.instance_count < job.most_instances:
        work.note(because(Why.FEWER_INSTANCES, count=job.instance_count, most=job.most_instances))
    _note_moved_outputs(job, attempt, plan.resolved, work)
    work.also(lambda: Instance.objects.bulk_create(instances))
    work.also(lambda: broadcast_pools(job.pools.all()))
    if job.has_choice:
        _note_choice(job, plan.spec, work)


def _note_choice(job: Job, chosen: JobSpec, work: UnitOfWork) -> None:
    job.assignment = [[task.pool, task.instances] for task in chosen.tasks]
    if len(chosen.tasks) > len(job.spec["tasks"]):
        work.note(because(Why.SPLIT, pools=", ".join(f"{pool}: {count}" for pool, count in job.assignment)))
    else:
        work.note(because(Why.POOL_CHOSEN, pools=", ".join(job.pool_names)))
    work.also(lambda: job.pools.set(Pool.objects.filter(name__in=job.pool_names)))


def _leave_queue(job: Job) -> None:
    job.waiting, job.estimated_start, job.estimate_basis = {}, None, ""


def _note_moved_outputs(job: Job, attempt: Attempt, resolved: ResolvedSpec, work: UnitOfWork) -> None:
    """Say so if a retry will not find its checkpoints."""
    if attempt.number == 1:
        return
    earlier = job.attempts.filter(number__lt=attempt.number).exclude(resolved={})
    if stored := earlier.values_list("resolved", flat=True).last():
        for _task, message in moved_outputs(ResolvedSpec.model_validate(stored), resolved):
            work.note(because(Why.TEXT, message=message))


def _wait_for_quota(job: Job, clock: Clock) -> None:
    # Admission reserves what the job is `short_of`, as long as that can help it.
    args = dict(job.why.args)
    namespace, refusal = _quota_refusal(job, args["pool"])
    if not quota.passes_with_time(refusal):
        job.why = because(Why.QUEUED, **args)
        return
    clock.wake_in(QUOTA_RECHECK_SECONDS)
    args.pop("short_of", None)
    if short_of := quota.held_by_us(refusal, loading.requested_in(args["pool"], namespace)):
        args["short_of"] = short_of
    elif not job.has_choice:  # With other pools, it stays in line.
        job.waiting = {}
    job.why = because(Why.QUOTA_FULL, **args)


def _quota_refusal(job: Job, pool_name: str) -> tuple[str, str]:
    """Return the job's namespace, and what its quota has against the job."""
    # A dry run spares a long wait more attempts. Admission reports any other obstacle.
    for pool in Pool.objects.filter(name=pool_name, reachable=True):
        with suppress(Unreachable, Invalid):
            plan = smallest(prepare_attempt(job).plan)
            namespace = plan.resolved.pools[pool.name].namespace
            cluster = KubeClient(pool, TIMEOUT_SECONDS, namespace=namespace)
            return namespace, quota.refusal_of_whole_task(plan, pool.name, cluster)
    return "", ""
