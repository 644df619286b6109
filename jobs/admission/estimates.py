"""Stores when each waiting job should start, and puts that into words."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone
from django.utils.timesince import timeuntil
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.database import read_snapshot
from jobs.admission.queue import load_queue
from jobs.admission.scheduler import Basis, Estimate, forecast
from jobs.models import Job, State

LEAST_CHANGE_SECONDS, LEAST_CHANGE_SHARE = 30, 0.02
HALF_A_MINUTE = timedelta(seconds=30)  # `timeuntil` rounds down.
HOW_SURE = {
    Basis.TIME_LIMITS: _(
        "That is the latest, by the time limits of the jobs ahead, unless new ones go first."
    ),
    Basis.SIMILAR_JOBS: _("That is a guess from how long similar jobs ran, and new jobs may go first."),
    Basis.SOME_JOBS: _(
        "That is a rough guess: some jobs ahead have neither a time limit nor similar earlier runs, "
        "so it may start much sooner."
    ),
}


def refresh() -> list[Job]:
    """Returns the jobs whose estimate has changed."""
    with read_snapshot():
        queue = load_queue(with_history=True)
    now = timezone.now().timestamp()
    estimates = forecast(queue.snapshot, now)
    changed = [job for job in queue.jobs.values() if _differs(job, estimates.get(job.pk), now)]
    for job in changed:
        estimate = estimates.get(job.pk)
        Job.objects.filter(pk=job.pk, state=State.QUEUED).exclude(waiting={}).update(
            estimated_start=estimate and start_of(estimate), estimate_basis=estimate.basis if estimate else ""
        )
    return changed


def start_of(estimate: Estimate) -> datetime:
    return datetime.fromtimestamp(round(estimate.start), UTC)


def in_words(start: datetime | None, basis: str) -> str:
    if start is None:
        return gettext("It is not known when it will start.")
    if start - timezone.now() < timedelta(minutes=1):
        return gettext("It should start within a minute.")
    when = gettext("It should start in %(time)s.") % {
        "time": timeuntil(start + HALF_A_MINUTE, timezone.now())
    }
    return f"{when} {HOW_SURE[Basis(basis)]}"


def _differs(job: Job, estimate: Estimate | None, now: float) -> bool:
    if estimate is None or job.estimated_start is None:
        return bool(estimate or job.estimated_start)
    least = max(LEAST_CHANGE_SECONDS, LEAST_CHANGE_SHARE * (estimate.start - now))
    return (
        estimate.basis != job.estimate_basis or abs(estimate.start - job.estimated_start.timestamp()) > least
    )
