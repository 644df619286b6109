"""Which jobs need the reconciler. The database holds the list; a Celery message only makes it prompt.

`Job.kicked_at` is set while a pass is owed, so any number of kicks before that pass send one message.
`Job.wake_at` is when the clock alone could change something.
"""

import logging
from datetime import datetime, timedelta
from functools import partial

from celery import current_app
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from jobs.models import Job

logger = logging.getLogger(__name__)

IN_FLIGHT = timedelta(seconds=2)
BATCH = 500


def send(task: str, *args: str) -> None:
    try:
        current_app.send_task(f"jobs.tasks.{task}", args, retry=False, ignore_result=True)
    except OperationalError as error:
        logger.warning("Could not queue %s, so the sweep will: %s", task, error)


def kick(job_id: str) -> None:
    """Have the job reconciled soon. Safe to call often, and inside a transaction."""
    job = Job.objects.filter(pk=job_id).order_by()
    if connection.in_atomic_block:  # A pass that is already owed must not start before this commits.
        list(job.select_for_update(no_key=True).values_list("pk"))
    if job.filter(kicked_at=None).update(kicked_at=timezone.now()):
        transaction.on_commit(partial(send, "reconcile", job_id))


def kick_admitter() -> None:
    transaction.on_commit(partial(send, "admit"))


def kick_due() -> None:
    """Send for the jobs whose time has come, which include those whose worker died in a pass."""
    _send_for(Job.objects.filter(wake_at__lte=timezone.now(), kicked_at=None))


def resend_lost(queue_read_up_to: datetime) -> None:
    """Messages are taken in order, so one older than the worker's latest is lost, not merely late.

    Going by age alone would answer a backlog with more messages.
    """
    _send_for(Job.objects.filter(kicked_at__lte=queue_read_up_to - IN_FLIGHT))


def _send_for(jobs: QuerySet[Job]) -> None:
    now = timezone.now()
    job_ids = list(jobs.exclude(lease_until__gt=now).order_by().values_list("pk", flat=True)[:BATCH])
    for job_id in job_ids:  # One at a time: locking several jobs in no order can deadlock.
        Job.objects.filter(pk=job_id).update(kicked_at=now)
        send("reconcile", job_id)
