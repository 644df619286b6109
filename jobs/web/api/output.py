import re

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from core.api.errors import ErrorsSerializer
from core.downloads import streamed
from jobs.files.folders import FolderPage, NoSuchFile, Unreadable
from jobs.web.api.logs import JobView
from jobs.web.output_queries import FileQuery, ListQuery, find_output_path


class OutputItemSerializer(serializers.Serializer):
    path = serializers.CharField()
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField(allow_null=True)
    modified = serializers.DateTimeField(allow_null=True)


class OutputListSerializer(serializers.Serializer):
    pool = serializers.CharField()
    location = serializers.CharField()
    reachable = serializers.BooleanField(help_text="Whether the console can list and serve the files.")
    next = serializers.URLField(allow_null=True)
    results = OutputItemSerializer(many=True)


class OutOfReach(exceptions.APIException):
    status_code = status.HTTP_409_CONFLICT


class OutputView(JobView):
    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, NoSuchFile):
            path = self.request.query_params.get("path", "")
            error = exceptions.NotFound(_("The output has no “%(path)s”.") % {"path": path})
        elif isinstance(error, Unreadable):
            error = OutOfReach(str(error))
        return super().handle_exception(error)


class OutputList(OutputView):
    @extend_schema(
        summary="List a folder of a job's output",
        parameters=[ListQuery],
        responses={200: OutputListSerializer, 404: ErrorsSerializer, 409: ErrorsSerializer},
    )
    def get(self, request: Request, job_id: str) -> Response:
        place = find_output_path(self.job(), ListQuery, request.query_params)
        output = place.output
        page = place.page() if output.folder else FolderPage([])
        listing = {
            "pool": output.pool,
            "location": output.location,
            "reachable": output.folder is not None,
            "next": replace_query_param(request.build_absolute_uri(), "cursor", page.next)
            if page.next
            else None,
            "results": page.items,
        }
        return Response(OutputListSerializer(listing).data)


class OutputFile(OutputView):
    @extend_schema(
        summary="Download a file of a job's output",
        parameters=[FileQuery],
        responses={
            (200, "application/octet-stream"): OpenApiTypes.BINARY,
            404: ErrorsSerializer,
            409: ErrorsSerializer,
        },
    )
    def get(self, request: Request, job_id: str) -> StreamingHttpResponse:
        place = find_output_path(self.job(), FileQuery, request.query_params)
        limit = place.given.get("limit")
        size, chunks = place.folder.read(place.path, limit)
        picture = place.picture_type if place.given["inline"] else ""
        name = re.sub(r"[\x00-\x1f\x7f]", "_", place.name)  # No header can hold a newline.
        headers = {
            "Content-Length": str(min(size, limit or size)),
            "Content-Disposition": content_disposition_header(not picture, name),
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "Cache-Control": "no-store",
        }
        return StreamingHttpResponse(
            streamed(chunks), content_type=picture or "application/octet-stream", headers=headers
        )
