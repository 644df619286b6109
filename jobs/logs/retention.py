"""The retention period: a job's logs go some days after it ends."""

import logging
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from core.resilience import logging_errors
from jobs.logs.archiving import final_form
from jobs.logs.store import job_dir, root
from jobs.logs.store.bucket import key_of, log_bucket
from jobs.logs.store.folder import first_lines
from jobs.logs.store.packed import MOVED, PACKED
from jobs.models import Job, LogForm
from pools.buckets import BucketError

logger = logging.getLogger(__name__)

BATCH = 500


def _ended_before() -> datetime:
    return timezone.now() - timedelta(days=settings.LOG_RETENTION_DAYS)


def has_expired(job: Job) -> bool:
    return bool(job.finished and job.finished_at and job.finished_at < _ended_before())


def remove(job_id: str) -> None:
    """Remove a job's logs. The folder is renamed first, so that a download can tell this from the cap."""
    directory = job_dir(job_id)
    with suppress(OSError):
        directory = directory.rename(directory.with_suffix(".removed"))
    try:
        _remove_from_bucket(directory)
    except BucketError as error:  # The folder stays, and says what is left to remove.
        logger.warning("The log in %s will be removed from the bucket later: %s", directory, error)
    else:
        shutil.rmtree(directory, ignore_errors=True)


def _remove_from_bucket(directory: Path) -> None:
    bucket = log_bucket()
    for attempt in directory.glob("*/"):
        if bucket:  # A move may have been cut short.
            for first in first_lines(attempt, (f".{PACKED}", f".{MOVED}")):
                bucket.delete(key_of(attempt, first))
        elif first_lines(attempt, (f".{MOVED}",)):
            raise BucketError("TRAINSHED_LOG_BUCKET is no longer set.")


def remove_expired() -> None:
    """Remove the logs of jobs that ended too long ago, and what was stored after a job's deletion.

    Those that stay are queued for archiving if they are older than that, or than the bucket.
    """
    stored = [path.name for path in root().glob("*/")]
    unexpired = Job.objects.filter(Q(finished_at=None) | Q(finished_at__gte=_ended_before())).order_by()
    for start in range(0, len(stored), BATCH):
        job_ids = stored[start : start + BATCH]
        for job_id in set(job_ids).difference(unexpired.filter(pk__in=job_ids).values_list("pk", flat=True)):
            with logging_errors("The log of job %s could not be removed", job_id):
                remove(job_id)
        ended = unexpired.filter(pk__in=job_ids, finished_at__isnull=False, archive_due_at=None)
        for job_id in ended.exclude(log_form__in=(final_form(), LogForm.MOVED)).values_list("pk", flat=True):
            Job.objects.filter(pk=job_id).update(archive_due_at=timezone.now())
