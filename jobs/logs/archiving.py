"""Compresses an ended job's logs, and moves them to the console's bucket if it has one."""

import logging
import time
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from core.disk import require_room
from core.resilience import logging_errors
from jobs.logs.curves.tracker import Tracker
from jobs.logs.store import Log, attempt_dir
from jobs.logs.store.bucket import key_of, log_bucket
from jobs.logs.store.fence import Fence
from jobs.logs.store.folder import delete_columns, first_lines
from jobs.logs.store.layout import save_durably
from jobs.logs.store.packed import MOVED, PACKED, pack
from jobs.logs.store.segment import Segment, column_path
from jobs.models import Instance, Job, LogForm, health
from pools.buckets import Bucket, BucketError

logger = logging.getLogger(__name__)

RETRY = timedelta(minutes=10)
SECONDS_PER_ROUND = 4.0


def final_form() -> LogForm:
    return LogForm.MOVED if settings.LOG_BUCKET else LogForm.PACKED


def due_jobs() -> QuerySet[Job]:
    return Job.objects.filter(archive_due_at__lte=timezone.now()).order_by("archive_due_at")


def archive_due() -> None:
    """Archive logs for a few seconds. Several workers may do so at once."""
    deadline = time.monotonic() + SECONDS_PER_ROUND
    while time.monotonic() < deadline and (job := due_jobs().only("spec", "attempt_number").first()):
        # The later time keeps other workers away, and brings the job back if this one fails.
        if due_jobs().filter(pk=job.pk).update(archive_due_at=timezone.now() + RETRY) and _is_collected(job):
            with logging_errors("The log of job %s could not be archived", job.pk):
                _archive(job)


def pack_log(directory: Path) -> None:
    """Replace a log's plain segments with packed ones. Readers may be at work."""
    fence = Fence(directory)
    try:
        log, plain, packed = Log(directory), first_lines(directory, (".ranks",)), []
        for first, following in pairwise([*log.firsts, log.end]):
            if first in plain and (data := _packed(directory, first, following - first)):
                require_room(directory, len(data))
                save_durably(Path(column_path(fence.path, first, PACKED)), data)
                packed.append(first)
        # Not in turns with the above: a reader that lists the folder meanwhile could miss both forms.
        for first in packed:
            delete_columns(fence.path, first)
    finally:
        fence.release()


def move_log(directory: Path, bucket: Bucket) -> None:
    """Replace a log's packed segments with stubs, each once the bucket has given it back unchanged."""
    firsts = first_lines(directory, (f".{PACKED}",))
    for first in firsts:
        data, key = Path(column_path(directory, first, PACKED)).read_bytes(), key_of(directory, first)
        bucket.write(key, data)
        if not directory.exists():  # The job was deleted meanwhile.
            bucket.delete(key)
            return
        if b"".join(bucket.read(key)) != data:
            raise BucketError(f"{key} was read back with other contents.")
        save_durably(Path(column_path(directory, first, MOVED)), data[: data.index(b"\n") + 1])
    for first in firsts:
        Path(column_path(directory, first, PACKED)).unlink(missing_ok=True)


def _is_collected(job: Job) -> bool:
    unread = Instance.objects.filter(attempt__job=job, logs_drained=False)
    return not (
        job.attempts.unreleased().exists() or unread.exclude(started_at=None, exit_code=None).exists()
    )


def _archive(job: Job) -> None:
    folders = (attempt_dir(job.pk, number + 1) for number in range(job.attempt_number))
    directories = [each for each in folders if each.exists()]
    for directory in directories:
        # Then the job's page and comparisons need none of its lines for the curves.
        tracker = Tracker(directory, job.spec.get("curves", ()))
        if tracker.cursor < Log(directory).end:
            tracker.catch_up()
            tracker.save()
        pack_log(directory)
    try:
        if bucket := log_bucket():
            for directory in directories:
                move_log(directory, bucket)
    except BucketError as error:
        logger.error("The log of job %s could not be moved to the bucket: %s", job.pk, error)
        health.beat(health.LOG_BUCKET_FAILS)
    else:
        Job.objects.filter(pk=job.pk).update(archive_due_at=None, log_form=final_form())


def _packed(directory: Path, first: int, span: int) -> bytes:
    try:
        segment = Segment(directory, first)
    except FileNotFoundError:  # It has lost a column, which readers note.
        return b""
    with segment:
        segment.count = min(segment.count, span)
        return pack(segment, span)
