from typing import Any

from django import template

from jobs.diagnosis.report import report_for
from jobs.models import Job, State

register = template.Library()


@register.simple_tag
def diagnosis_of(job: Job) -> dict[str, Any] | None:
    """Of the failure that matters now: a job that has since succeeded needs no alarm."""
    may_have_failed = job.state == State.FAILED or job.attempt_number > 1
    return report_for(job) if may_have_failed and job.state != State.SUCCEEDED else None
