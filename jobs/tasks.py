"""Celery's tasks. Each is short and may run twice, or not at all: the database says what is still to do."""

import threading
import time
from datetime import datetime
from functools import partial

from celery import shared_task
from django.db.models import Q

from accounts.sso import recheck
from core.broadcasts import broadcast
from core.resilience import logging_errors
from jobs.admission import admitter, estimates
from jobs.admission.queue import waiting_jobs
from jobs.files import uploads
from jobs.lifecycle import idle, orphans, removal, stragglers, trial
from jobs.lifecycle import reconcile as reconciler
from jobs.lifecycle.nodes import testing
from jobs.lifecycle.notifications import outbox
from jobs.lifecycle.ports import idle as idle_apps
from jobs.logs import archiving, retention
from jobs.logs.curves import summary
from jobs.models import Job, State, health
from jobs.models.work_queue import enqueue, resend_lost, send
from jobs.nodes import faults
from jobs.sweeps import advance
from jobs.usage.accounting import capacity
from pools.models import Allocation, Pool

PAUSE_PER_COST, LONGEST_PAUSE = 8, 4
ESTIMATE_PAUSE_PER_COST = 20

_admitting, _next_in_line = threading.Lock(), threading.Lock()
_estimating, _estimate_not_before = threading.Lock(), 0.0
_recording, _advancing_lock = threading.Lock(), threading.Lock()
_archiving = threading.Lock()
_advancing: dict[str, bool] = {}  # For each sweep that a thread advances, whether to do so again.
_looking = threading.Semaphore(2)  # A look for a straggler keeps a thread for seconds.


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
    if waiting_jobs().exists():
        send("estimate")


@shared_task
def estimate() -> None:
    global _estimate_not_before
    if time.monotonic() < _estimate_not_before or not _estimating.acquire(blocking=False):
        return  # Housekeeping calls for it again.
    try:
        started = time.thread_time()
        changed = estimates.refresh()
        _estimate_not_before = time.monotonic() + ESTIMATE_PAUSE_PER_COST * (time.thread_time() - started)
    finally:
        _estimating.release()
    for job in changed:
        broadcast(f"job.{job.pk}")


def _pass_on(changed: list[str]) -> None:
    placed = Allocation.objects.filter(released_at=None).values("attempt__job")
    untold = Job.objects.filter(Q(pk__in=placed) | ~Q(refusal=""), state=State.QUEUED, enqueued_at=None)
    for job_id in untold.values_list("pk", flat=True):
        enqueue(job_id)
    for workspace_id in set(Job.objects.filter(pk__in=changed).values_list("workspace_id", flat=True)):
        broadcast(f"jobs.{workspace_id}")
    for job_id in changed:
        broadcast(f"job.{job_id}")


@shared_task
def housekeeping(sent_at: str) -> None:
    health.beat(health.WORKER)
    steps = (
        partial(resend_lost, datetime.fromisoformat(sent_at)),
        outbox.resend_due,
        removal.release_stray_allocations,
        testing.resend_unfinished,
        idle.apply_rules,
        idle_apps.look_for_overdue,
        capacity.record,
        advance.advance_all,
        record_metrics,
        _call_archiver,
    )
    for step in steps:
        with logging_errors("A step of housekeeping failed"):
            step()
    if Job.objects.filter(state=State.QUEUED).exists():
        admit()


@shared_task
def record_metrics() -> None:
    if _recording.acquire(blocking=False):  # Otherwise housekeeping calls for it again.
        try:
            summary.record_due_metrics()
        finally:
            _recording.release()


def _call_archiver() -> None:
    if archiving.due_jobs().exists():
        send("archive_logs")


@shared_task
def archive_logs() -> None:
    if _archiving.acquire(blocking=False):  # Otherwise housekeeping calls for it again.
        try:
            archiving.archive_due()
        finally:
            _archiving.release()


@shared_task
def remove_expired_logs() -> None:
    retention.remove_expired()


@shared_task
def advance_sweep(sweep_id: str) -> None:
    """Many trials may end at once, and one more round serves them all."""
    with _advancing_lock:
        is_busy, _advancing[sweep_id] = sweep_id in _advancing, True
    if is_busy:
        return
    while True:
        with _advancing_lock:
            if not _advancing[sweep_id]:
                del _advancing[sweep_id]
                return
            _advancing[sweep_id] = False
        with logging_errors("Sweep %s could not go on", sweep_id):
            advance.advance(sweep_id)


@shared_task
def remove_orphans(pool_name: str) -> None:
    for pool in Pool.objects.filter(name=pool_name):
        orphans.remove(pool)


@shared_task
def run_trial(pool_id: int) -> None:
    for pool in Pool.objects.filter(pk=pool_id).select_related("profile"):
        trial.run(pool)


@shared_task
def test_nodes(test_id: str) -> None:
    testing.run(int(test_id))


@shared_task
def look_for_straggler(attempt_id: str) -> None:
    if _looking.acquire(blocking=False):  # Otherwise the attempt's next turn will do.
        try:
            stragglers.look_for_straggler(int(attempt_id))
        finally:
            _looking.release()


@shared_task
def stop_app_if_idle(attempt_id: str) -> None:
    idle_apps.stop_if_idle(int(attempt_id))


@shared_task
def recheck_sso_users() -> None:
    recheck.recheck_users()


@shared_task
def deliver_notice(notice_id: str) -> None:
    outbox.deliver(notice_id)


@shared_task
def remove_unused_uploads() -> None:
    uploads.remove_unused()


@shared_task
def forget_old_faults() -> None:
    faults.forget_old()
