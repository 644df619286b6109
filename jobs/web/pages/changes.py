"""The job page's buttons."""

import re
from collections.abc import Callable
from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import SignedInRequest
from accounts.models import User
from jobs.lifecycle.stacks import show_stacks
from jobs.models import Job
from jobs.planning import Invalid, error
from jobs.submission import actions
from jobs.web.pages.detail import find_job


def change(request: SignedInRequest, job_id: str, action: Callable[[User, Job], object]) -> HttpResponse:
    job = find_job(request, job_id)
    try:
        action(request.user, job)
    except Invalid as refusal:
        messages.error(request, " ".join(finding.message for finding in refusal.findings))
    return redirect(job)


@require_POST
def stop(request: SignedInRequest, job_id: str) -> HttpResponse:
    return change(request, job_id, actions.stop)


@require_POST
def stacks(request: SignedInRequest, job_id: str) -> HttpResponse:
    return change(request, job_id, show_stacks)


@require_POST
def release(request: SignedInRequest, job_id: str) -> HttpResponse:
    return change(request, job_id, actions.release)


@require_POST
def priority(request: SignedInRequest, job_id: str) -> HttpResponse:
    def set_priority(user: User, job: Job) -> None:
        try:
            number = forms.IntegerField().clean(request.POST.get("priority"))
        except forms.ValidationError:
            raise Invalid([error("priority", _("A priority is a whole number."))]) from None
        if str(number) != request.POST.get("shown"):
            actions.set_priority(user, job, number)

    return change(request, job_id, set_priority)


@require_POST
def labels(request: SignedInRequest, job_id: str) -> HttpResponse:
    typed = re.split("[,，]", request.POST.get("labels", ""))
    return change(request, job_id, partial(actions.set_labels, labels=typed))


@require_POST
def delete(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    actions.delete(request.user, job)
    messages.success(request, _("The job “%(name)s” is deleted.") % {"name": job.name})
    return redirect("jobs:list")
