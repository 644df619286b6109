"""What people may do to a job. Each checks access and records the intent; the reconciler does the rest."""

import re
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from jobs.access import may_administer, may_change, visible_jobs
from jobs.findings import Finding, Invalid, error
from jobs.lifecycle.agenda import kick, kick_admitter
from jobs.lifecycle.ledger import announce, timeline_event
from jobs.models import ACTIVE_STATES, Attempt, Job, State
from jobs.plan import JOB_ID_PATTERN, new_job_id
from jobs.preflight import Report, check
from jobs.reasons import because
from jobs.spec import FORMAT_VERSION

PRIORITIES = range(-100, 101)
LONGEST_KEY = 200


def submit(
    user: User,
    data: Any,
    job_id: str | None = None,
    idempotency_key: str = "",
    secrets_from: Job | None = None,
    warnings: list[Finding] | None = None,
) -> Job:
    """Raises `Invalid`. A user who repeats a `job_id` or a key gets the job that it first made.

    Pre-flight's warnings are added to `warnings`.
    """
    if job_id and not re.fullmatch(JOB_ID_PATTERN, job_id):
        raise Invalid([error("", _("This is not a job ID."))])
    if len(idempotency_key) > LONGEST_KEY or not idempotency_key.isprintable():
        message = _("An idempotency key is up to %(limit)d printable characters.")
        raise Invalid([error("", message, limit=LONGEST_KEY)])
    may_be_repeated, job_id = bool(job_id or idempotency_key), job_id or new_job_id()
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
        raise Invalid([error("", _("This job ID is taken. Open the form again."))]) from None


@transaction.atomic
def stop(user: User, job: Job) -> None:
    """Stopping a job that has ended changes nothing, except that retained containers are released."""
    _require(may_change(user, job))
    if _request(job, "stop_requested_at", state__in=ACTIVE_STATES):
        timeline_event(job, because("stop_requested", user=user.username)).save()
        audit.record(user, "job.stop", job, job.workspace)
    elif job.retained_until:
        release(user, job)


@transaction.atomic
def release(user: User, job: Job) -> None:
    _require(may_change(user, job))
    if _request(job, "release_requested_at", retained_until__isnull=False):
        timeline_event(job, because("release_requested", user=user.username)).save()
        audit.record(user, "job.release", job, job.workspace)
    elif not job.finished:
        raise Invalid([error("", _("This job has not ended, so it retains nothing. Stop it instead."))])


@transaction.atomic
def delete(user: User, job: Job) -> None:
    """The job vanishes at once. Its record and logs go when nothing of it runs any more."""
    _require(may_change(user, job))
    _request(job, "stop_requested_at")
    if _request(job, "delete_requested_at", also={"idempotency_key": ""}):
        audit.record(user, "job.delete", job, job.workspace)


@transaction.atomic
def set_priority(user: User, job: Job, priority: int) -> None:
    """As at submission, only a site admin may pass the workspace's cap."""
    _require(may_administer(user, job))
    highest = PRIORITIES[-1] if user.is_superuser else min(job.workspace.max_priority, PRIORITIES[-1])
    if not PRIORITIES[0] <= priority <= highest:
        message = _("Enter a priority from %(lowest)d to %(highest)d.")
        raise Invalid([error("priority", message, lowest=PRIORITIES[0], highest=highest)])
    if not Job.objects.filter(pk=job.pk, state=State.QUEUED).update(priority=priority):
        raise Invalid([error("priority", _("Only a waiting job's priority can be changed."))])
    job.priority = priority
    timeline_event(job, because("priority_changed", user=user.username, priority=priority)).save()
    audit.record(user, "job.prioritize", job, job.workspace, detail=str(priority))
    kick_admitter()
    announce(job)


def _submitted_earlier(user: User, job_id: str, idempotency_key: str) -> Job | None:
    own = visible_jobs(user).filter(owner=user).order_by()
    return (own.filter(idempotency_key=idempotency_key) if idempotency_key else own.filter(pk=job_id)).first()


def _create(user: User, report: Report, idempotency_key: str) -> Job:
    assert report.spec and report.plan and report.workspace
    spec, plan = report.spec, report.plan
    job = Job.objects.create(
        id=plan.launch.job_id,
        name=spec.name,
        kind=spec.kind,
        workspace=report.workspace,
        owner=user,
        spec=spec.stored(),
        spec_version=FORMAT_VERSION,
        secrets=spec.secret_env,
        idempotency_key=idempotency_key,
        instance_count=len(plan.instances),
        cards=sum(each.size.accelerators for each in plan.instances),
        priority=spec.priority,
        reason_code="queued",
    )
    job.pools.add(*report.pools)
    Attempt.objects.create(job=job, launch=plan.launch.model_dump(mode="json"))
    timeline_event(job, because("submitted", user=user.username), State.QUEUED).save()
    audit.record(user, "job.submit", job, job.workspace)
    kick_admitter()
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
    kick(job.pk)
    announce(job)
    return True
