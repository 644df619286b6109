"""A pool's Queue tab, and the form in which an admin stops or requeues a job."""

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_safe
from django.views.decorators.vary import vary_on_headers

from accounts.access import SignedInRequest
from core.database import read_snapshot
from jobs.admission.overview import overview, with_people
from jobs.models import access
from jobs.planning import Invalid
from jobs.submission import actions
from jobs.web.pages.detail import find_job
from pools.web.pages.common import visible_pool

PER_PAGE = 50
STOP = {"title": _("Stop the job"), "submit": _("Stop")}
REQUEUE = {
    "title": _("Send the job back to the queue"),
    "submit": _("Requeue"),
    "lead": _("The program gets time to save its work. The job then waits behind its owner's other jobs."),
}


@require_safe
@vary_on_headers("HX-Request")
@read_snapshot()
def queue(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    now = overview(found, request.user)
    page = Paginator(now.entries, PER_PAGE).get_page(request.GET.get("page"))
    context = {"pool": found, "page": page, "entries": with_people(list(page)), "shares": now.shares}
    template = "queue_parts.html" if "HX-Request" in request.headers else "queue.html"
    return render(request, f"jobs/pool/{template}", context)


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"), max_length=actions.LONGEST_COMMENT, help_text=_("The job's owner sees this.")
    )


@require_http_methods(["GET", "HEAD", "POST"])
def interrupt(request: SignedInRequest, job_id: str) -> HttpResponse:
    job, form = find_job(request, job_id), ReasonForm(request.POST if request.method == "POST" else None)
    if not access.may_administer(request.user, job):
        raise PermissionDenied
    requeue = "requeue" in request.GET
    if form.is_valid():
        try:
            (actions.requeue if requeue else actions.stop)(request.user, job, form.cleaned_data["reason"])
        except Invalid as refusal:
            form.add_error(None, refusal.findings[0].message)
        else:
            return redirect(job)
    context = {"form": form, "back": job.get_absolute_url(), "back_label": job.name}
    return render(request, "parts/form_page.html", context | (REQUEUE if requeue else STOP))
