"""A job as a file: its spec, or manifests for `kubectl apply`."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from accounts.access import SignedInRequest
from jobs.models import Job
from jobs.planning import Invalid
from jobs.submission import importers
from jobs.web.pages.detail import find_job


def yaml_download(job_name: str, content: str, text: str) -> HttpResponse:
    name = f"{slugify(job_name, allow_unicode=True)[:60] or 'job'}.{content}.yaml"
    disposition = content_disposition_header(as_attachment=True, filename=name)
    return HttpResponse(text, "application/yaml; charset=utf-8", headers={"Content-Disposition": disposition})


def spec_file(job: Job) -> HttpResponse:
    return yaml_download(job.name, "spec", importers.export_spec(job))


def manifests_file(job: Job) -> HttpResponse:
    """Return the job's manifests as a download.

    Raises Invalid for a job that cannot run without the console.
    """
    return yaml_download(job.name, "manifests", importers.export_manifests(job))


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
