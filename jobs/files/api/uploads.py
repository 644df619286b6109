from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, parsers, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import audit
from accounts.access import workspaces_for
from accounts.api.errors import ErrorsSerializer
from jobs.api.base import FindingsViewSet
from jobs.files import uploads
from jobs.files.models import Upload
from jobs.preflight.targets import find_workspace


class UploadSerializer(serializers.ModelSerializer):
    workspace = serializers.CharField(source="workspace.name")
    small = serializers.BooleanField(help_text="Whether it reaches a cluster without a bucket.")

    class Meta:
        model = Upload
        fields = ["id", "workspace", "name", "size", "file_count", "top_names", "small"]


class NewUploadSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True, help_text="One file, or a .zip or tar archive.")
    workspace = serializers.CharField(default="", allow_blank=True, help_text="Optional if you have one.")
    unwrap = serializers.BooleanField(
        default=True, help_text="If an archive holds one folder only, take that folder's contents."
    )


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
        responses={201: UploadSerializer, 400: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        """Then give a task `code: {source: upload, upload: ID}`."""
        # As a plain mapping: in a form, a missing boolean would count as false.
        asked = NewUploadSerializer(data=request.POST.dict() | request.FILES.dict())
        asked.is_valid(raise_exception=True)
        file, workspace = (
            asked.validated_data["file"],
            find_workspace(self.user, asked.validated_data["workspace"]),
        )
        try:
            upload = uploads.store(workspace, file.name, file.file, file.size, asked.validated_data["unwrap"])
        except ValidationError as refusal:
            raise serializers.ValidationError({"file": refusal.messages}) from refusal
        audit.record(self.user, "upload.create", upload, workspace)
        return Response(UploadSerializer(upload).data, status.HTTP_201_CREATED)
