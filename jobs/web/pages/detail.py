"""A job's page, and the two parts of it that refresh by themselves."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from accounts.access import Role, SignedInRequest, has_role
from core.database import read_snapshot
from jobs.admission.waiting import explain
from jobs.models import Attempt, Event, InstanceState, Job, State, Trial, access
from jobs.planning import JobSpec
from jobs.submission.importers.export import dump
from pools.models.pool import DriverName

INSTANCES_PER_PAGE = 32
MOST_FOLLOWERS = 5
LATEST_EVENTS = 8
EVENTS_PER_PAGE = 100
Context = dict[str, Any]


def find_job(request: SignedInRequest, job_id: str) -> Job:
    return get_object_or_404(
        access.visible_jobs(request.user).select_related("owner", "workspace"), pk=job_id
    )


@require_safe
@read_snapshot()
def job_page(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    context = status_of(request, job) | progress_of(request, job) | {"spec_text": dump(job.spec)}
    return render(request, "jobs/job/page.html", context)


@require_safe
@read_snapshot()
def status(request: SignedInRequest, job_id: str) -> HttpResponse:
    return render(request, "jobs/job/status.html", status_of(request, find_job(request, job_id)))


@require_safe
@read_snapshot()
def progress(request: SignedInRequest, job_id: str) -> HttpResponse:
    return render(request, "jobs/job/progress.html", progress_of(request, find_job(request, job_id)))


@require_safe
def events(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    newest_first = job.events.filter(source=Event.Source.KUBERNETES).reverse()
    page = Paginator(newest_first, EVENTS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "jobs/job/all_events.html", {"job": job, "page": page})


def status_of(request: SignedInRequest, job: Job) -> Context:
    may_submit = has_role(request.user, job.workspace, Role.MEMBER)
    local = job.pools.filter(driver=DriverName.LOCAL).exists()
    earlier = {str(number): number for number in range(1, job.attempt_number)}
    return {
        "job": job,
        "chosen_attempt": earlier.get(request.GET.get("attempt", "")),
        "waiting": explain(job, request.user if may_submit else None) if job.state == State.QUEUED else None,
        "has_output": local or any("output" in task for task in job.spec["tasks"]),
        "local": local,
        "trial": Trial.objects.filter(job=job, sweep__delete_requested_at=None)
        .select_related("sweep")
        .first(),
        "followers": access.visible_jobs(request.user)
        .filter(dependencies__earlier_id=job.pk)
        .distinct()[:MOST_FOLLOWERS],
        "may_submit": may_submit,
        "may_change": access.may_change(request.user, job),
        "may_administer": access.may_administer(request.user, job),
    }


def progress_of(request: SignedInRequest, job: Job) -> Context:
    attempts = list(job.attempts.defer("resolved"))
    attempt = {str(each.number): each for each in attempts}.get(request.GET.get("attempt", ""), attempts[-1])
    own_events = job.events.filter(attempt_number=attempt.number)
    cluster_events = own_events.filter(source=Event.Source.KUBERNETES)
    digests = attempt.instances.exclude(image_digest="").order_by("pool").values_list("pool", "image_digest")
    return instances_of(attempt, request.GET.get("state", ""), request.GET.get("page")) | {
        "job": job,
        "spec": JobSpec.model_validate(job.spec),
        "may_enter": access.may_enter(request.user, job),
        "attempts": attempts,
        "attempt": attempt,
        "timeline": own_events.filter(source=Event.Source.TIMELINE),
        "events": cluster_events.reverse()[:LATEST_EVENTS],
        "event_count": cluster_events.count(),
        "digests": list(digests.distinct()),
    }


def instances_of(attempt: Attempt, state: str, page: str | None) -> Context:
    counts = dict(attempt.instances.order_by().values_list("state").annotate(Count("id")))
    shown = attempt.instances.filter(state=state) if state in counts else attempt.instances.all()
    return {
        "page": Paginator(shown, INSTANCES_PER_PAGE).get_page(page),
        "state_counts": [(each, counts[each]) for each in InstanceState if each in counts],
        "shown_state": state if state in counts else "",
    }
