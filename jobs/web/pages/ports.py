"""The pages that lead to a job's port, and that start a TensorBoard."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from accounts import audit
from accounts.access import SignedInRequest
from accounts.models import User
from jobs.lifecycle.ports.endpoints import is_app, port_names
from jobs.lifecycle.ports.idle import note_use
from jobs.lifecycle.ports.readiness import readiness
from jobs.models import Job, State
from jobs.models.access import may_enter
from jobs.planning import Invalid
from jobs.submission.apps import tensorboards
from jobs.web.pages.detail import find_job
from jobs.web.ports import hosts, sessions
from jobs.web.ports.proxy import entrance


def require_entry(user: User, job: Job) -> None:
    if not may_enter(user, job):
        raise PermissionDenied(_("A job's ports open only for those who may enter its containers."))


@require_safe
@never_cache
def port(request: SignedInRequest, job_id: str, port_name: str) -> HttpResponse:
    """Wait until the port answers, and then send the browser there with a ticket."""
    job = find_job(request, job_id)
    require_entry(request.user, job)
    rank = {str(each): each for each in range(job.instance_count)}.get(request.GET.get("rank", "0"))
    if rank is None or port_name not in port_names(job):
        raise Http404
    wanted = hosts.PortName(job.pk, rank, port_name)
    origin = hosts.origin_of(wanted, request.get_host())
    context: dict[str, Any] = {"job": job, "name": port_name, "is_app": is_app(job)}
    if origin is None:
        return render(request, "jobs/ports/no_domain.html", context | {"https": hosts.scheme() == "https"})
    context["state"] = state = readiness(job, rank, port_name)
    if is_app(job) and job.state == State.RUNNING:  # A slow start must not count as idle while someone waits.
        note_use(job.latest_attempt.pk, timezone.now())
    if state.problem:
        return render(request, "jobs/ports/open.html", context)
    if "HX-Request" in request.headers:
        return HttpResponse(headers={"HX-Refresh": "true"})
    assert request.session.session_key
    ticket = sessions.issue_ticket(request.session.session_key, wanted)
    audit.record(request.user, "job.open_port", job, job.workspace, f"{port_name} ({rank})")
    response = render(request, "jobs/ports/open.html", context | {"origin": origin})
    # Not a redirect: after a form, such as the sign-in, the policy `form-action` would forbid that.
    response["Refresh"] = f"0; url={entrance(origin, ticket, request.GET.get('next', '/'))}"
    return response


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def tensorboard(request: SignedInRequest) -> HttpResponse:
    """Show what a TensorBoard on the jobs `?job=ID&job=ID` would be, and start it."""
    user, image = request.user, request.POST.get("image", "").strip()
    context: dict[str, Any] = {}
    try:
        jobs = tensorboards.find_jobs(user, request.GET.getlist("job"))
        proposal = tensorboards.propose(user, jobs, image)
        context |= {"proposal": proposal, "running": tensorboards.already_running(user, proposal)}
        context["wizard"] = reverse("jobs:new", query={"tensorboard": [job.pk for job in proposal.shown]})
        if request.method == "POST" and proposal.spec:
            return _open(tensorboards.start(user, proposal))
        if context["running"] and not proposal.left_out:
            return _open(context["running"])
    except Invalid as refusal:
        context["errors"] = [finding.message for finding in refusal.findings]
    return render(request, "jobs/ports/tensorboard.html", context)


def _open(app: Job) -> HttpResponse:
    return redirect("jobs:port", app.pk, app.kind)
