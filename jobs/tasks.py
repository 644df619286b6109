"""Celery's tasks. Each is short and may run twice, or not at all: the database says what is still to do."""

import threading
import time
from datetime import datetime

from celery import shared_task

from accounts.hints import hint
from jobs.admission import admitter
from jobs.files import uploads
from jobs.lifecycle import reconcile as reconciler
from jobs.lifecycle import removal
from jobs.lifecycle.agenda import kick, resend_lost
from jobs.models import Job, State
from jobs.notifications import outbox
from jobs.watcher import health
from pools.models import Allocation, Pool

PAUSE_PER_COST, LONGEST_PAUSE = 8, 2

_admitting, _next_in_line = threading.Lock(), threading.Lock()


@shared_task
def reconcile(job_id: str) -> None:
    reconciler.reconcile(job_id)


@shared_task
def admit() -> None:
    if not _next_in_line.acquire(blocking=False):
        return  # A round that has not begun will see whatever called for this one.
    with _admitting:
        _next_in_line.release()
        started = time.thread_time()
        _pass_on(admitter.admit())
        # A round's cost grows with the jobs there are, so in a rush each round takes in more of them.
        time.sleep(min(PAUSE_PER_COST * (time.thread_time() - started), LONGEST_PAUSE))


def _pass_on(changed: list[str]) -> None:
    placed = Allocation.objects.filter(released_at=None).values("job_id")
    untold = Job.objects.filter(state=State.QUEUED, kicked_at=None, pk__in=placed)
    for job_id in untold.values_list("pk", flat=True):
        kick(job_id)
    for workspace_id in set(Job.objects.filter(pk__in=changed).values_list("workspace_id", flat=True)):
        hint(f"jobs.{workspace_id}")
    for job_id in changed:
        hint(f"job.{job_id}")


@shared_task
def sweep(sent_at: str) -> None:
    health.beat(health.WORKER)
    resend_lost(datetime.fromisoformat(sent_at))
    outbox.resend_due()
    removal.release_stray_allocations()
    if Job.objects.filter(state=State.QUEUED).exists():
        admit()


@shared_task
def remove_orphans(pool_name: str) -> None:
    for pool in Pool.objects.filter(name=pool_name, reachable=True):
        removal.remove_orphans(pool)


@shared_task
def deliver_notice(notice_id: str) -> None:
    outbox.deliver(notice_id)


@shared_task
def remove_unused_uploads() -> None:
    uploads.remove_unused()
