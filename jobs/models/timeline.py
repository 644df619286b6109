"""Records a change to a job on its timeline, and tells its open pages."""

from core.broadcasts import broadcast
from jobs.models import Event, Job
from jobs.models.reasons import Reason
from jobs.models.why import Category


def announce(job: Job) -> None:
    broadcast(f"jobs.{job.workspace_id}")
    broadcast(f"job.{job.pk}")


def timeline_event(job: Job, why: Reason, state: str = "") -> Event:
    warning = why.category not in (Category.PROGRESS, Category.INFO)
    event = Event(job=job, attempt_number=job.attempt_number, state=state, warning=warning)
    event.why = why
    return event
