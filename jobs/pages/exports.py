"""A job as a file: its spec, or manifests for `kubectl apply`."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from accounts.access import SignedInRequest
from jobs.findings import Invalid
from jobs.kinds import make_plan
from jobs.models import Job
from jobs.pages.detail import find_job
from jobs.pages.yaml_text import as_yaml
from jobs.plan import Launch
from jobs.render import standalone


def yaml_download(job_name: str, content: str, documents: Sequence[Any]) -> HttpResponse:
    response = HttpResponse(as_yaml(*documents), content_type="application/yaml; charset=utf-8")
    name = f"{slugify(job_name, allow_unicode=True)[:60] or 'job'}.{content}.yaml"
    response["Content-Disposition"] = content_disposition_header(as_attachment=True, filename=name) or ""
    return response


def spec_file(job: Job) -> HttpResponse:
    return yaml_download(job.name, "spec", [job.spec])


def manifests_file(job: Job) -> HttpResponse:
    """Raises Invalid for a job that cannot run without the console."""
    plan = make_plan(Launch.model_validate(job.latest_attempt.launch))
    return yaml_download(job.name, "manifests", standalone(plan))


@require_safe
def export_spec(request: SignedInRequest, job_id: str) -> HttpResponse:
    return spec_file(find_job(request, job_id))


@require_safe
def export_manifests(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    try:
        return manifests_file(job)
    except Invalid as refusal:
        messages.error(request, refusal.findings[0].message)
        return redirect(job)
