"""The job list's buttons for the selected jobs."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from accounts.access import SignedInRequest
from accounts.models import User
from jobs.models import Job
from jobs.models.access import may_change, visible_jobs
from jobs.submission import actions

MOST_SELECTED = 500


@require_POST
def stop(request: SignedInRequest) -> HttpResponse:
    count = change(request, [job for job in selected(request) if not job.finished], actions.stop)
    done = ngettext("%(count)d job is being stopped.", "%(count)d jobs are being stopped.", count)
    return back_to_list(request, done % {"count": count})


@require_POST
def delete(request: SignedInRequest) -> HttpResponse:
    count = change(request, selected(request), actions.delete)
    done = ngettext("%(count)d job is deleted.", "%(count)d jobs are deleted.", count)
    return back_to_list(request, done % {"count": count})


def selected(request: SignedInRequest) -> list[Job]:
    ids = request.POST.getlist("job")
    if len(ids) > MOST_SELECTED or not all(map(str.isalnum, ids)):
        raise BadRequest("This is no selection of jobs.")
    # The queued go first: stopping a running job would let one of them start.
    jobs = visible_jobs(request.user).filter(pk__in=ids).select_related("workspace")
    return sorted(jobs, key=lambda job: job.started_at is not None)


def change(request: SignedInRequest, jobs: list[Job], action: Callable[[User, Job], object]) -> int:
    """Act on the jobs that the user may change, and return their number."""
    allowed = [job for job in jobs if may_change(request.user, job)]
    for job in allowed:
        action(request.user, job)
    if left := len(jobs) - len(allowed):
        words = ngettext(
            "%(count)d job is someone else’s, and was left as it is.",
            "%(count)d jobs are someone else’s, and were left as they are.",
            left,
        )
        messages.warning(request, words % {"count": left})
    return len(allowed)


def back_to_list(request: SignedInRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect(reverse("jobs:list", query=QueryDict(request.POST.get("query", "").removeprefix("?"))))
