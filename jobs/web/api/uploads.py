import errno
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, mixins, parsers, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings

from accounts import audit
from accounts.access import workspaces_for
from core.api.errors import ErrorsSerializer, validated
from jobs.files import uploads
from jobs.models import Upload
from jobs.submission.preflight.report import check_upload
from jobs.submission.preflight.targets import find_workspace
from jobs.web.api.base import FindingsViewSet
from jobs.web.api.serializers import ReportSerializer


class UploadSerializer(serializers.ModelSerializer):
    workspace = serializers.CharField(source="workspace.name")
    small = serializers.BooleanField(help_text="Whether it fits in a Secret, and so in exported manifests.")

    class Meta:
        model = Upload
        fields = ["id", "workspace", "name", "size", "file_count", "top_names", "small"]


class NewUploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True, help_text="One file, or a .zip or tar archive.")
    workspace = serializers.CharField(default="", allow_blank=True, help_text="Optional if you have one.")
    unwrap = serializers.BooleanField(
        default=True, help_text="If an archive holds one folder only, take that folder's contents."
    )


class UploadCheckSerializer(NewUploadSerializer):
    workspace = None  # type: ignore[assignment]
    spec = serializers.JSONField(help_text="The job that would get this code, as JSON.")


class UploadReuseSerializer(NewUploadSerializer):
    file = None  # type: ignore[assignment]
    name = serializers.CharField(max_length=255, help_text="The name that the file would be sent under.")
    sha256 = serializers.RegexField("^[0-9a-fA-F]{64}$", help_text="Of the file, in hexadecimal.")


class DiskFull(exceptions.APIException):
    status_code = status.HTTP_507_INSUFFICIENT_STORAGE
    default_detail = _("The console’s disk has no room for this upload. Tell a site admin.")


@contextmanager
def refusals_of_a_file() -> Iterator[None]:
    try:
        yield
    except ValidationError as refusal:
        raise serializers.ValidationError({"file": refusal.messages}) from refusal
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


@extend_schema_view(retrieve=extend_schema(summary="Describe an upload"))
class UploadViewSet(mixins.RetrieveModelMixin, FindingsViewSet):
    queryset = Upload.objects.none()  # For the schema.
    serializer_class = UploadSerializer
    parser_classes = [parsers.MultiPartParser]
    lookup_url_kwarg = "upload_id"

    def get_queryset(self) -> QuerySet[Upload]:
        return Upload.objects.filter(workspace__in=workspaces_for(self.user))

    @extend_schema(
        summary="Upload code",
        request=NewUploadSerializer,
        responses={201: UploadSerializer, 400: ErrorsSerializer, 507: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        """Upload code. Then give a task `code: {source: upload, upload: ID}`."""
        # As a plain mapping: in a form, a missing boolean would count as false.
        given = validated(NewUploadSerializer, request.POST.dict() | request.FILES.dict())
        file, workspace = given["file"], find_workspace(self.user, given["workspace"])
        with refusals_of_a_file():
            upload = uploads.store(workspace, file.name, file.file, file.size, given["unwrap"])
        audit.record(self.user, "upload.create", upload, workspace)
        return Response(UploadSerializer(upload).data, status.HTTP_201_CREATED)

    @extend_schema(
        summary="Find the upload of a file that was sent before",
        request=UploadReuseSerializer,
        responses={200: UploadSerializer, 400: ErrorsSerializer, 404: ErrorsSerializer},
    )
    @action(["post"], detail=False, parser_classes=api_settings.DEFAULT_PARSER_CLASSES)
    def reuse(self, request: Request) -> Response:
        """Answer as uploading the file would, without sending it. After a 404, upload it."""
        given = validated(UploadReuseSerializer, request.data)
        workspace = find_workspace(self.user, given["workspace"])
        if upload := uploads.reuse(workspace, given["name"], given["sha256"].lower(), given["unwrap"]):
            return Response(UploadSerializer(upload).data)
        raise exceptions.NotFound(_("This workspace has no such upload. Upload the code again."))

    @extend_schema(
        summary="Check code for a job without keeping it",
        request=UploadCheckSerializer,
        responses={200: ReportSerializer, 400: ErrorsSerializer, 507: ErrorsSerializer},
    )
    @action(["post"], detail=False)
    def check(self, request: Request) -> Response:
        """Report what the upload, and then the submission, would say of the code. It has no manifests."""
        given = validated(UploadCheckSerializer, request.data)
        file = given["file"]
        with refusals_of_a_file():
            report = check_upload(self.user, given["spec"], file.name, file.file, file.size, given["unwrap"])
        return Response(ReportSerializer(report).data)
