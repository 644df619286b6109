"""Which jobs need the reconciler. The database holds the list; a Celery message only makes it prompt.

`Job.kicked_at` is set while a pass is owed, so any number of kicks before that pass send one message.
`Job.wake_at` is when the clock alone could change something.
"""

import logging
from datetime import timedelta
from functools import partial

from celery import current_app
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from kombu.exceptions import OperationalError

from jobs.models import Job

logger = logging.getLogger(__name__)

RESEND_AFTER = timedelta(seconds=5)


def send(task: str, *args: str) -> None:
    try:
        current_app.send_task(f"jobs.tasks.{task}", args, retry=False, ignore_result=True)
    except OperationalError as error:
        logger.warning("Could not queue %s, so the sweep will: %s", task, error)


def kick(job_id: str) -> None:
    """Have the job reconciled soon. Safe to call often, and inside a transaction."""
    if Job.objects.filter(pk=job_id, kicked_at=None).update(kicked_at=timezone.now()):
        transaction.on_commit(partial(send, "reconcile", job_id))


def kick_admitter() -> None:
    transaction.on_commit(partial(send, "admit"))


def kick_overdue() -> None:
    """Send for the jobs whose time has come, and again for those whose message or worker was lost."""
    now = timezone.now()
    due = Q(wake_at__lte=now, kicked_at=None) | Q(kicked_at__lte=now - RESEND_AFTER)
    overdue = Job.objects.filter(due).exclude(lease_until__gt=now).order_by()
    job_ids = list(overdue.values_list("pk", flat=True)[:500])
    if job_ids:
        Job.objects.filter(pk__in=job_ids).update(kicked_at=now)
    for job_id in job_ids:
        send("reconcile", job_id)
