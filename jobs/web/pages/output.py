"""The parts of the job page that show its output."""

from contextlib import closing
from itertools import accumulate
from typing import Any

from django.core.exceptions import BadRequest
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET
from rest_framework.exceptions import ValidationError

from accounts.access import SignedInRequest
from jobs.files.folders import NoSuchFile, Unreadable
from jobs.files.output import START_SECONDS
from jobs.files.reader_pods import NotStarted, Starting
from jobs.models import Job
from jobs.web.output_queries import ListQuery, OutputPath, find_output_path
from jobs.web.pages.detail import find_job

PREVIEW_BYTES = 64 * 1024
LARGEST_PICTURE_BYTES = 20 * 1024**2
LISTING_SECONDS = 3  # Then the page says that the reader pod is starting, and asks again.


@require_GET
def listing(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    try:
        # Merely opening a job's page starts no pod, for which an autoscaler might add a node.
        place = _place(request, job, None if "passive" in request.GET else LISTING_SECONDS)
    except Http404:
        return HttpResponse()
    names = place.path.split("/") if place.path else []
    crumbs = list(zip(names, accumulate(names, "{}/{}".format), strict=True))
    context: dict[str, Any] = {"job": job, "place": place, "crumbs": crumbs}
    try:
        context["page"] = place.output.folder and place.page()
    except NotStarted as failure:
        context["not_started"] = str(failure)
    except Starting as failure:
        context["starting"] = str(failure)
    except (NoSuchFile, Unreadable) as failure:
        context["problem"] = str(failure) or _("This folder is no longer there.")
    return render(request, "jobs/files/listing.html", context)


@require_GET
def preview(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    place = _place(request, job)
    context: dict[str, Any] = {"job": job, "place": place}
    try:
        with closing(place.folder) as folder:
            file, chunks = folder.read(place.path, PREVIEW_BYTES)
            size, head = file.size or 0, b"".join(chunks)
    except (NoSuchFile, Unreadable) as failure:
        context["problem"] = str(failure) or _("This file is no longer there.")
    else:
        context |= {
            "size": size,
            "shown": len(head),
            "is_picture": place.picture_type and size <= LARGEST_PICTURE_BYTES,
            "text": "" if b"\0" in head else head.decode("utf-8-sig", errors="replace"),
        }
    return render(request, "jobs/files/preview.html", context)


def _place(request: SignedInRequest, job: Job, wait: float | None = START_SECONDS) -> OutputPath:
    try:
        return find_output_path(job, ListQuery, request.GET, wait)
    except ValidationError as failure:
        raise BadRequest from failure
