"""The retention period: a job's logs go some days after it ends."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from core.resilience import logging_errors
from jobs.logs import remove
from jobs.logs.store import root
from jobs.models import Job

BATCH = 500


def _ended_before() -> datetime:
    return timezone.now() - timedelta(days=settings.LOG_RETENTION_DAYS)


def has_expired(job: Job) -> bool:
    return bool(job.finished and job.finished_at and job.finished_at < _ended_before())


def remove_expired() -> None:
    """Remove the logs of jobs that ended too long ago, and what was stored after a job's deletion."""
    stored = [path.name for path in root().glob("*/")]
    unexpired = Job.objects.filter(Q(finished_at=None) | Q(finished_at__gte=_ended_before())).order_by()
    for start in range(0, len(stored), BATCH):
        job_ids = stored[start : start + BATCH]
        for job_id in set(job_ids).difference(unexpired.filter(pk__in=job_ids).values_list("pk", flat=True)):
            with logging_errors("The log of job %s could not be removed", job_id):
                remove(job_id)
