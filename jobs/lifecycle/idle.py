"""A pool's rule for idle accelerators: tell the owner, and later stop the job if that lets another start."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from jobs.admission.relief import jobs_in_the_way
from jobs.lifecycle.notifications.outbox import notify
from jobs.models import EventType, Job, State, UsageSummary, Why, because
from jobs.models.timeline import announce, timeline_event
from jobs.models.work_queue import enqueue
from pools.models import Pool

LONGEST_NOTICE = timedelta(minutes=15)  # From telling the owner until the job may be stopped.


def apply_rules() -> None:
    for pool in Pool.objects.exclude(idle_minutes=None).filter(reachable=True, superseded=False):
        now, limit = timezone.now(), timedelta(minutes=pool.idle_minutes or 0)
        notice, overdue = min(limit, LONGEST_NOTICE), []
        for summary in _idle_in(pool, now - limit):
            assert summary.idle_since
            if not summary.warned_at or summary.warned_at < summary.idle_since:
                _warn(pool, summary, now, notice)
            elif summary.warned_at + notice <= now:
                overdue.append(summary)
        # What a stopping job frees may be enough.
        stopping = pool.allocations.filter(
            released_at=None, attempt__job__stop_requested_at__gt=now - LONGEST_NOTICE
        )
        if overdue and not stopping.exists():
            for summary in _to_stop(pool, overdue):
                _stop(pool, summary, now)


def _idle_in(pool: Pool, before: datetime) -> list[UsageSummary]:
    holders = pool.allocations.filter(released_at=None, cards__gt=0).values("attempt")
    # Being busy at idle power is only a sign, which the stacks must confirm.
    sure = Q(spinning=False) | Q(attempt__job__hung_since__isnull=False)
    idle = UsageSummary.objects.current().filter(sure, attempt__in=holders, idle_since__lte=before)
    return list(
        idle.filter(attempt__job__stop_requested_at=None)
        .select_related("attempt__job")
        .order_by("idle_since")
    )


def _to_stop(pool: Pool, overdue: Sequence[UsageSummary]) -> Iterator[UsageSummary]:
    if pool.queue_system:  # Only its scheduler knows what would help, so they go one at a time.
        waiting = pool.jobs.filter(
            state=State.STARTING, reason_code=Why.IN_CLUSTER_QUEUE, reason_args__pool=pool.name
        )
        if waiting.filter(cards__range=(1, sum(each.attempt.job.cards for each in overdue))).exists():
            yield overdue[0]
        return
    chosen = jobs_in_the_way(pool.name, [each.attempt.job_id for each in overdue])
    yield from (each for each in overdue if each.attempt.job_id in chosen)


@transaction.atomic
def _warn(pool: Pool, summary: UsageSummary, now: datetime, notice: timedelta) -> None:
    if not UsageSummary.objects.filter(pk=summary.pk, warned_at=summary.warned_at).update(warned_at=now):
        return
    job, minutes = summary.attempt.job, notice // timedelta(minutes=1)
    why = because(
        Why.IDLE, pool=pool.name, unit=pool.unit, minutes=_minutes_idle(summary, now), notice=minutes
    )
    timeline_event(job, why).save()
    job.notices.filter(
        occasion=EventType.IDLE
    ).delete()  # An earlier warning, after which it went back to work.
    notify(job, EventType.IDLE, why)
    announce(job)


@transaction.atomic
def _stop(pool: Pool, summary: UsageSummary, now: datetime) -> None:
    job, why = (
        summary.attempt.job,
        because(Why.STOPPED_IDLE, pool=pool.name, unit=pool.unit, minutes=_minutes_idle(summary, now)),
    )
    running = Job.objects.filter(pk=job.pk, state=State.RUNNING, stop_requested_at=None)
    if running.update(stop_requested_at=now, stop_reason=why.stored):
        job.notices.filter(occasion=EventType.IDLE).delete()
        notify(job, EventType.IDLE, why)
        enqueue(job.pk)
        announce(job)


def _minutes_idle(summary: UsageSummary, now: datetime) -> int:
    return (now - (summary.idle_since or now)) // timedelta(minutes=1)
