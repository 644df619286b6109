from typing import Any

from django import template

from jobs.diagnosis.report import report_for
from jobs.logs.retention import has_expired
from jobs.models import Job, State
from jobs.reasons import Reason

register = template.Library()


@register.simple_tag
def diagnosis_of(job: Job) -> dict[str, Any] | None:
    """Of the failure that matters now: a job that has since succeeded needs no alarm."""
    may_have_failed = job.state == State.FAILED or job.attempt_number > 1
    worth_showing = may_have_failed and job.state != State.SUCCEEDED and not has_expired(job)
    return report_for(job) if worth_showing else None


@register.filter
def without_diagnosis(job: Job) -> str:
    """The job's reason, for a page that shows the diagnosis beside it."""
    if job.reason_code == "diagnosed" and not has_expired(job):
        return Reason(*job.reason_args["cause"]).sentence
    return job.reason
