from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from accounts.access import SignedInRequest
from jobs.access import may_enter, visible_jobs
from jobs.terminal.target import find_instance


@require_safe
def terminal(request: SignedInRequest, job_id: str, rank: int) -> HttpResponse:
    job = get_object_or_404(visible_jobs(request.user), pk=job_id)
    if not may_enter(request.user, job):
        raise PermissionDenied
    instance = find_instance(job, rank)
    if instance is None:
        raise Http404
    return render(request, "jobs/terminal/page.html", {"job": job, "instance": instance})
