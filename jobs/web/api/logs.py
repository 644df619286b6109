"""The log routes of the REST API. The viewer reads its pages and its search from them too."""

from itertools import chain
from math import inf

from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.web.api.permissions import WithCaller
from core.api.errors import ErrorsSerializer
from core.downloads import streamed
from core.languages import in_readers_language
from jobs.logs.completeness import is_complete, wait_for_a_line, wait_for_the_end
from jobs.logs.copying import copy_problem
from jobs.logs.export import Style, as_text
from jobs.logs.retention import has_expired
from jobs.logs.store import Log, attempt_dir
from jobs.models import Instance, Job
from jobs.models.access import visible_jobs
from jobs.web import wire
from jobs.web.log_queries import LinesQuery, SearchQuery, TextQuery

# A job's result is published before the last of its log is stored.
WAIT_FOR_DRAIN_SECONDS = 15


class JobView(WithCaller, APIView):
    def job(self) -> Job:
        return get_object_or_404(visible_jobs(self.user), pk=self.kwargs["job_id"])


class LogText(JobView):
    @extend_schema(
        operation_id="jobs_logs",
        parameters=[TextQuery],
        responses={(200, "text/plain"): OpenApiTypes.STR, 400: ErrorsSerializer},
    )
    def get(self, request: Request, job_id: str) -> StreamingHttpResponse:
        """Return the program's output, all instances merged.

        To follow it, ask again with `cursor` set to the `Log-Cursor` header, until `Log-Complete` is true.
        """
        job = self.job()
        query = TextQuery.read(job, request.query_params)
        given, selection = query.validated_data, query.selection()
        attempt, start = given.get("cursor") or (query.attempt_number, 0)
        if job.finished and not given.get("cursor"):
            wait_for_the_end(job.id, attempt, WAIT_FOR_DRAIN_SECONDS)
        wait_for_a_line(job.id, attempt, selection, start, given["wait"])

        complete = is_complete(job.id, attempt)  # Before the log is opened, so that no line slips between.
        log = Log(attempt_dir(job.id, attempt))
        cursor = f"{attempt}.{max(log.end, start)}"
        if complete or not log.end:
            job = self.job()  # It may have been deleted during the wait.
        if complete and "attempt" not in given:
            complete = job.finished and job.attempt_number == attempt
            cursor = f"{attempt + 1}.0" if job.attempt_number > attempt else cursor
        if "tail" in given and not given.get("cursor"):
            start = log.start_of_last(given["tail"], selection)

        chunks = as_text(log, selection, start, Style(given["prefix"], given["timestamps"]))
        first_chunk = next(chunks, b"")  # Now, while a log that cannot be read can still get a message.
        response = StreamingHttpResponse(
            streamed(chain([first_chunk], chunks)),
            content_type="text/plain; charset=utf-8",
            headers={
                "Log-Cursor": cursor,
                "Log-Complete": str(complete).lower(),
                "Cache-Control": "no-store",
            },
        )
        if given["download"]:
            response["Content-Disposition"] = content_disposition_header(
                True, f"{job.id}-attempt-{attempt}.log"
            )
        return response


class LogLines(JobView):
    @extend_schema(parameters=[LinesQuery], responses={200: wire.LogPageSerializer, 400: ErrorsSerializer})
    def get(self, request: Request, job_id: str) -> Response:
        """Return a page of lines, each with its time, rank and source."""
        query = LinesQuery.read(self.job(), request.query_params)
        given, log = query.validated_data, Log(query.directory)
        if "after" in given:
            page = log.after(given["after"], query.selection(), given["limit"])
        else:
            page = log.before(given.get("before"), query.selection(), given["limit"])
        return Response(wire.page_data(page, log.end))


class LogSearch(JobView):
    @extend_schema(
        parameters=[SearchQuery], responses={200: wire.LogMatchesSerializer, 400: ErrorsSerializer}
    )
    def get(self, request: Request, job_id: str) -> Response:
        """Return the lines of the whole log that contain a phrase."""
        query = SearchQuery.read(self.job(), request.query_params)
        given, log = query.validated_data, Log(query.directory)
        found, _start, stop = log.search(
            given["q"].encode(),
            query.selection(),
            given.get("after", 0),
            given["match_case"],
            given["limit"],
            given.get("seconds", inf),
        )
        lines = [wire.line_data(line) for line in found]
        return Response({"lines": lines, "next": stop if stop < log.end else None, "end": log.end})


class LogSummary(JobView):
    @extend_schema(responses=wire.LogSummarySerializer)
    def get(self, request: Request, job_id: str) -> Response:
        """Return what the log can be filtered by."""
        job = self.job()
        groups = set(
            Instance.objects.filter(attempt__job=job).order_by().values_list("role", "pool").distinct()
        )
        return Response(
            {
                "attempts": job.attempt_number,
                "instances": job.most_instances,
                "roles": sorted({role for role, _pool in groups}),
                "pools": sorted({pool for _role, pool in groups}),
                "finished": job.finished,
                "expired": has_expired(job),
                "copy_problem": in_readers_language(copy_problem(job)),
            }
        )
