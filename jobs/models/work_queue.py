"""The reconciler's work queue. The database holds it, and a Celery message only makes a worker look sooner.

`Job.enqueued_at` is set while a job waits to be reconciled, so any number of changes send one message.
`Job.wake_at` is the job's next deadline. The job's lease lets one worker at a time reconcile it.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from celery import current_app
from django.db import DatabaseError, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from jobs.models import Job
from jobs.models.lease import Lease, is_leased

logger = logging.getLogger(__name__)

IN_FLIGHT = timedelta(seconds=2)
BATCH = 500
TERM = timedelta(seconds=15)
RENEW_SECONDS = 4


@dataclass
class Claim:
    lease: Lease
    wake_at: datetime | None  # Stored when the lease is released.


def send(task: str, *args: str) -> None:
    try:
        current_app.send_task(f"jobs.tasks.{task}", args, retry=False, ignore_result=True)
    except OperationalError as error:
        logger.warning("Could not queue %s, so housekeeping will: %s", task, error)


def enqueue(job_id: str) -> None:
    """Have the job reconciled soon. Safe to call often, and inside a transaction."""
    job = Job.objects.filter(pk=job_id).order_by()
    if connection.in_atomic_block:  # The lock keeps a worker from claiming the job before this commits.
        job.select_for_update(no_key=True).values_list("pk").first()
    if job.filter(enqueued_at=None).update(enqueued_at=timezone.now()):
        transaction.on_commit(partial(send, "reconcile", job_id))


def enqueue_admission() -> None:
    transaction.on_commit(partial(send, "admit"))


def enqueue_due() -> None:
    """Enqueue the jobs whose deadline has come, including those whose worker died while it held them."""
    _enqueue_unclaimed(Job.objects.filter(wake_at__lte=timezone.now(), enqueued_at=None))


def resend_lost(queue_read_up_to: datetime) -> None:
    """Send again the messages that are older than the last one that a worker took.

    Messages are taken in order, so these are lost. Going by age alone would add messages to a backlog.
    """
    _enqueue_unclaimed(Job.objects.filter(enqueued_at__lte=queue_read_up_to - IN_FLIGHT))


@contextmanager
def claim(job_id: str) -> Iterator[Claim | None]:
    """Take the job off the queue and keep its lease. Yield None if it is not enqueued, or another has it."""
    job, enqueued = Job.objects.filter(pk=job_id), Q(enqueued_at__isnull=False)
    # If the worker dies, this deadline brings the job back.
    claimed = Claim(Lease(job, TERM), wake_at=timezone.now() + TERM)
    if not claimed.lease.take(enqueued, enqueued_at=None, wake_at=claimed.wake_at):
        yield None
        return

    try:
        with keeping(claimed.lease):
            yield claimed
    finally:
        claimed.lease.release(wake_at=claimed.wake_at)
        if job.filter(enqueued).exists():  # Its message may have come while the lease was held.
            send("reconcile", job_id)


@contextmanager
def keeping(lease: Lease) -> Iterator[None]:
    """Renew a lease in a thread meanwhile."""
    done = threading.Event()
    renewer = threading.Thread(target=_keep_renewing, args=(lease, done), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()


def _keep_renewing(lease: Lease, done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        with suppress(DatabaseError):  # If the lease lapses, the worker finds out when it writes.
            lease.renew()
        connection.close()


def _enqueue_unclaimed(jobs: QuerySet[Job]) -> None:
    now = timezone.now()
    job_ids = list(jobs.exclude(is_leased()).order_by().values_list("pk", flat=True)[:BATCH])
    for job_id in job_ids:  # One at a time: locking several jobs in no order can deadlock.
        Job.objects.filter(pk=job_id).update(enqueued_at=now)
        send("reconcile", job_id)
