"""What people may do to a job. Each checks access and records the intent; the reconciler does the rest."""

import re
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from jobs.models import (
    ACTIVE_STATES,
    HELD,
    Attempt,
    DeletedJob,
    Job,
    Label,
    Phase,
    Reason,
    State,
    Why,
    because,
)
from jobs.models.access import may_administer, may_change, visible_jobs
from jobs.models.timeline import announce, timeline_event
from jobs.models.work_queue import enqueue, enqueue_admission
from jobs.planning import Finding, Invalid, invalid
from jobs.planning.plan import JOB_ID_PATTERN, new_job_id, next_job_id
from jobs.planning.spec import parse
from jobs.submission.creation import create_jobs
from jobs.submission.preflight import PreflightResult, check
from pools.validators import PRIORITIES

LONGEST_KEY = 200
LONGEST_COMMENT = 500


def submit(
    user: User,
    data: Any,
    job_id: str | None = None,
    idempotency_key: str = "",
    secrets_from: Job | None = None,
    warnings: list[Finding] | None = None,
) -> Job:
    """Check a spec and queue its job.

    Raises `Invalid`. A user who repeats a `job_id` or a key gets the job that it first made. Pre-flight's
    warnings are added to `warnings`.
    """
    if job_id and not re.fullmatch(JOB_ID_PATTERN, job_id):
        raise invalid("", _("This is not a job ID."))
    check_key(idempotency_key)
    may_be_repeated = bool(job_id or idempotency_key)
    job_id = usable_job_id(job_id) if job_id else new_job_id()
    if may_be_repeated and (earlier := _submitted_earlier(user, job_id, idempotency_key)):
        return earlier
    report = check(user, data, job_id, secrets_from)
    if report.errors:
        raise Invalid(report.errors)
    if warnings is not None:
        warnings += report.warnings
    try:
        with transaction.atomic():
            return _create(user, report, idempotency_key)
    except IntegrityError:  # The twin of a double click got there first.
        if earlier := _submitted_earlier(user, job_id, idempotency_key):
            return earlier
        raise invalid("", _("This job ID is taken. Open the form again.")) from None


def check_key(idempotency_key: str) -> None:
    if len(idempotency_key) > LONGEST_KEY or not idempotency_key.isprintable():
        raise invalid("", _("An idempotency key is up to %(limit)d printable characters."), limit=LONGEST_KEY)


def usable_job_id(job_id: str) -> str:
    """Return the ID, or if its job was deleted, the same new one each time: a double click makes one job."""
    while DeletedJob.objects.filter(pk=job_id).exists():
        job_id = next_job_id(job_id)
    return job_id


@transaction.atomic
def stop(user: User, job: Job, comment: str = "") -> None:
    """Ask for the job to stop. If it has ended, this only releases its retained containers."""
    _require(may_change(user, job))
    comment = _clean_comment(comment)
    why = because(Why.STOPPED_BY, user=user.username, comment=comment)
    if _request(
        job, "stop_requested_at", {"stop_reason": why.stored} if comment else {}, state__in=ACTIVE_STATES
    ):
        timeline_event(job, because(Why.STOP_REQUESTED, user=user.username)).save()
        audit.record(user, "job.stop", job, job.workspace, changes=_as_changes(comment))
    elif job.retained_until:
        release(user, job)


@transaction.atomic
def requeue(user: User, job: Job, comment: str) -> None:
    """Have the job stopped and sent to the back of its owner's queue."""
    _require(may_administer(user, job))
    if not (comment := _clean_comment(comment)):
        raise invalid("reason", _("Give a reason, for the job's owner."))
    if not request_requeue(job, because(Why.REQUEUED, user=user.username, comment=comment)):
        raise invalid("", _("Only a job that is starting or running can be sent back to the queue."))
    Job.objects.filter(pk=job.pk).update(requeued_at=timezone.now())
    audit.record(user, "job.requeue", job, job.workspace, changes=_as_changes(comment))


def request_requeue(job: Job, why: Reason) -> bool:
    """Ask for the job's attempt to end and another to follow, unless it is ending anyway."""
    enqueue(job.pk)  # This locks the job's row, which the reconciler too locks before the attempt's.
    attempt = Attempt.objects.filter(
        Q(phase__in=(Phase.STARTING, Phase.RUNNING)) | Q(phase=Phase.QUEUED, allocations__isnull=False),
        job=job,
        job__stop_requested_at=None,
        requeue_requested_at=None,
    )
    return bool(attempt.update(requeue_requested_at=timezone.now(), requeue_reason=why.stored))


@transaction.atomic
def release(user: User, job: Job) -> None:
    _require(may_change(user, job))
    if _request(job, "release_requested_at", retained_until__isnull=False):
        timeline_event(job, because(Why.RELEASE_REQUESTED, user=user.username)).save()
        audit.record(user, "job.release", job, job.workspace)
    elif not job.finished:
        raise invalid("", _("This job has not ended, so it retains nothing. Stop it instead."))


@transaction.atomic
def delete(user: User, job: Job) -> None:
    """Hide the job at once. Its record and logs go when nothing of it runs any more."""
    _require(may_change(user, job))
    if request_deletion(job):
        audit.record(user, "job.delete", job, job.workspace)


@transaction.atomic
def request_deletion(job: Job) -> bool:
    _request(job, "stop_requested_at")
    if is_new := _request(job, "delete_requested_at", also={"idempotency_key": ""}):
        DeletedJob.objects.create(pk=job.pk)
    return is_new


@transaction.atomic
def request_stop(job: Job, why: Reason) -> bool:
    """Have the job stopped for a reason of Trainshed's own, unless it is ending anyway."""
    return _request(job, "stop_requested_at", {"stop_reason": why.stored}, state__in=ACTIVE_STATES)


@transaction.atomic
def set_labels(user: User, job: Job, labels: object) -> None:
    _require(may_change(user, job))
    row = Job.objects.filter(pk=job.pk)
    before = row.select_for_update(no_key=True).values_list("spec", flat=True).get()
    new = parse(before | {"labels": labels}).labels
    if changes := audit.differences({"labels": before.get("labels")}, {"labels": new}):
        job.spec = {
            name: value for name, value in (before | {"labels": new}).items() if name != "labels" or new
        }
        row.update(spec=job.spec)
        job.labels.all().delete()
        Label.objects.bulk_create(Label.rows(job.pk, new))
        timeline_event(job, because(Why.LABELS_CHANGED, user=user.username)).save()
        audit.record(user, "job.update", job, job.workspace, changes=changes)
        announce(job)


@transaction.atomic
def set_priority(user: User, job: Job, priority: int) -> None:
    """Change a waiting job's priority. As at submission, only a site admin may pass the workspace's cap."""
    _require(may_administer(user, job))
    highest = PRIORITIES[-1] if user.is_superuser else min(job.workspace.max_priority, PRIORITIES[-1])
    if not PRIORITIES[0] <= priority <= highest:
        message = _("Enter a priority from %(lowest)d to %(highest)d.")
        raise invalid("priority", message, lowest=PRIORITIES[0], highest=highest)
    if not Job.objects.filter(pk=job.pk, state=State.QUEUED).update(priority=priority):
        raise invalid("priority", _("Only a waiting job's priority can be changed."))
    changes = audit.differences({"priority": job.priority}, {"priority": priority})
    job.priority = priority
    timeline_event(job, because(Why.PRIORITY_CHANGED, user=user.username, priority=priority)).save()
    audit.record(user, "job.prioritize", job, job.workspace, changes=changes)
    enqueue_admission()
    announce(job)


def _clean_comment(comment: str) -> str:
    if len(comment := " ".join(comment.replace("\0", "").split())) > LONGEST_COMMENT:
        raise invalid("reason", _("A reason has at most %(limit)d characters."), limit=LONGEST_COMMENT)
    return comment


def _as_changes(comment: str) -> list[audit.Change]:
    return audit.differences({}, {"reason": comment} if comment else {})


def _submitted_earlier(user: User, job_id: str, idempotency_key: str) -> Job | None:
    own = visible_jobs(user).filter(owner=user).order_by()
    return (own.filter(idempotency_key=idempotency_key) if idempotency_key else own.filter(pk=job_id)).first()


def _create(user: User, report: PreflightResult, idempotency_key: str) -> Job:
    assert report.spec and report.plan and report.workspace
    specs = {report.plan.resolved.job_id: report.spec}
    [job] = create_jobs(user, report.workspace, report.plan, report.pools, specs, None, idempotency_key)
    audit.record(user, "job.submit", job, job.workspace)
    if job.reason_code in HELD:
        enqueue(job.pk)
    else:
        enqueue_admission()
    announce(job)
    return job


def _require(allowed: bool) -> None:
    if not allowed:
        raise PermissionDenied(_("Your role in this workspace does not let you change this job."))


def _request(job: Job, intent: str, also: dict[str, Any] | None = None, **conditions: Any) -> bool:
    """Record an intent, if it is new and the job still meets the conditions."""
    changes = {intent: timezone.now(), **(also or {})}
    if not Job.objects.filter(pk=job.pk, **{intent: None}, **conditions).update(**changes):
        return False
    setattr(job, intent, changes[intent])
    enqueue(job.pk)
    announce(job)
    return True
