import re
from collections.abc import Iterator
from contextlib import closing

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
from jobs.files.folders import FolderPage, Item, NoSuchFile, Unreadable
from jobs.files.packing import pack
from jobs.files.reader_pods import Starting
from jobs.web.api.logs import JobView
from jobs.web.output_queries import ArchiveQuery, FileQuery, ListQuery, OutputPath, find_output_path

ARCHIVES = {"zip": "application/zip", "tar": "application/x-tar"}


class OutputItemSerializer(serializers.Serializer):
    path = serializers.CharField()
    is_folder = serializers.BooleanField()
    size = serializers.IntegerField(allow_null=True)
    modified = serializers.DateTimeField(allow_null=True)


class OutputListSerializer(serializers.Serializer):
    pool = serializers.CharField()
    location = serializers.CharField()
    reachable = serializers.BooleanField(help_text="Whether the console can list and serve the files.")
    node = serializers.CharField(help_text="For a host folder: the node whose files these are.")
    nodes = serializers.ListField(child=serializers.CharField(), help_text="All that may have some.")
    next = serializers.URLField(allow_null=True)
    results = OutputItemSerializer(many=True)


class OutOfReach(exceptions.APIException):
    status_code = status.HTTP_409_CONFLICT


class NotYet(OutOfReach):
    wait = 2  # Sent as Retry-After.


class OutOfRange(exceptions.APIException):
    status_code = status.HTTP_416_REQUESTED_RANGE_NOT_SATISFIABLE


class OutputView(JobView):
    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, NoSuchFile):
            path = self.request.query_params.get("path", "")
            error = exceptions.NotFound(_("The output has no “%(path)s”.") % {"path": path})
        elif isinstance(error, Unreadable):
            error = (NotYet if isinstance(error, Starting) else OutOfReach)(str(error))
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
            "node": output.node,
            "nodes": output.nodes,
            "next": replace_query_param(request.build_absolute_uri(), "cursor", page.next)
            if page.next
            else None,
            "results": page.items,
        }
        return Response(OutputListSerializer(listing).data)


class OutputFile(OutputView):
    @extend_schema(
        summary="Download a file of a job's output",
        description="`Range: bytes=N-` resumes a download. Send the first reply's `ETag` as `If-Range`.",
        parameters=[FileQuery],
        responses={
            (200, "application/octet-stream"): OpenApiTypes.BINARY,
            (206, "application/octet-stream"): OpenApiTypes.BINARY,
            404: ErrorsSerializer,
            409: ErrorsSerializer,
            416: ErrorsSerializer,
        },
    )
    def get(self, request: Request, job_id: str) -> StreamingHttpResponse:
        place = find_output_path(self.job(), FileQuery, request.query_params)
        limit = place.given.get("limit")
        part = None if limit else _asked_range(request)
        start, limit = part or (0, limit)
        file, chunks = place.folder.read(place.path, limit, start)
        if part and request.headers.get("If-Range") not in (None, _etag(file)):
            part, start, limit = None, 0, None
            file, chunks = place.folder.read(place.path)
        length, picture = file.length(start, limit), place.picture_type if place.given["inline"] else ""
        if part and not length:
            raise OutOfRange(_("The file has only %(size)d bytes.") % {"size": file.size or 0})
        response = _download(place, chunks, place.name, picture or "application/octet-stream", bool(picture))
        response["Content-Length"], response["ETag"], response["Accept-Ranges"] = length, _etag(file), "bytes"
        if part:
            response.status_code = status.HTTP_206_PARTIAL_CONTENT
            response["Content-Range"] = f"bytes {start}-{start + length - 1}/{file.size}"
        return response


class OutputArchive(OutputView):
    @extend_schema(
        summary="Download a folder of a job's output",
        description="If a file cannot be read, the connection is cut before the archive's end.",
        parameters=[ArchiveQuery],
        responses={
            **{(200, media_type): OpenApiTypes.BINARY for media_type in ARCHIVES.values()},
            404: ErrorsSerializer,
            409: ErrorsSerializer,
        },
    )
    def get(self, request: Request, job_id: str) -> StreamingHttpResponse:
        place = find_output_path(self.job(), ArchiveQuery, request.query_params)
        name, kind = place.name or job_id, place.given["type"]
        return _download(place, pack(place.folder, place.path, name, kind), f"{name}.{kind}", ARCHIVES[kind])


def _asked_range(request: Request) -> tuple[int, int | None] | None:
    """Return the first byte and the length. Other forms of the header get the whole file, as HTTP allows."""
    asked = re.fullmatch("bytes=([0-9]{1,18})-([0-9]{0,18})", request.headers.get("Range", ""))
    if not asked or (asked[2] and int(asked[2]) < int(asked[1])):
        return None
    return int(asked[1]), int(asked[2]) - int(asked[1]) + 1 if asked[2] else None


def _etag(file: Item) -> str:
    return f'"{file.size}-{file.modified.timestamp() if file.modified else 0}"'


def _download(
    place: OutputPath, chunks: Iterator[bytes], name: str, media_type: str, inline: bool = False
) -> StreamingHttpResponse:
    def then_close() -> Iterator[bytes]:
        with closing(place.folder):
            yield from chunks

    name = re.sub(r"[\x00-\x1f\x7f]", "_", name)  # No header can hold a newline.
    headers = {
        "Content-Disposition": content_disposition_header(not inline, name),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "no-store",
        "X-Accel-Buffering": "no",  # Or nginx would spool it to its disk.
    }
    return StreamingHttpResponse(streamed(then_close()), content_type=media_type, headers=headers)
