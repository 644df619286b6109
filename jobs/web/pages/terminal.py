from csp.decorators import csp_update
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import SignedInRequest
from jobs.lifecycle.drivers.target import find_instance
from jobs.models.access import may_enter
from jobs.web.pages.detail import find_job


@require_safe
# xterm.js writes style elements, and takes no nonce.
@csp_update({"style-src": ["'unsafe-inline'"]})  # type: ignore[arg-type]
def terminal(request: SignedInRequest, job_id: str, rank: int) -> HttpResponse:
    job = find_job(request, job_id)
    if not may_enter(request.user, job):
        raise PermissionDenied
    instance = find_instance(job, rank)
    if instance is None:
        raise Http404
    return render(request, "jobs/terminal/page.html", {"job": job, "instance": instance})
