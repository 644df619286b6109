from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.models import JobTemplate
from jobs.models.access import visible_jobs
from jobs.submission import job_templates
from jobs.web.api.base import FindingsViewSet
from jobs.web.api.serializers import SpecField


class TemplateSerializer(serializers.ModelSerializer):
    workspace = serializers.CharField(source="workspace.name")
    owner = serializers.CharField(source="owner.username", allow_null=True)
    spec = SpecField()

    class Meta:
        model = JobTemplate
        fields = ["id", "name", "description", "workspace", "owner", "updated_at", "spec"]


class NewTemplateSerializer(serializers.Serializer):
    job = serializers.CharField(help_text="The ID of the job whose spec is saved, in that job's workspace.")
    name = serializers.CharField(max_length=200)
    description = serializers.CharField(max_length=4000, allow_blank=True, default="")
    replace = serializers.BooleanField(default=False, help_text="Replace a template of the same name.")


@extend_schema_view(
    list=extend_schema(summary="List your workspaces' templates"),
    retrieve=extend_schema(summary="Read a template"),
    destroy=extend_schema(summary="Delete a template"),
)
class TemplateViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, FindingsViewSet
):
    queryset = JobTemplate.objects.none()  # For the schema.
    serializer_class = TemplateSerializer
    lookup_url_kwarg = "template_id"

    def get_queryset(self) -> QuerySet[JobTemplate]:
        return job_templates.visible_templates(self.user).select_related("workspace", "owner").order_by("id")

    @extend_schema(
        summary="Save a job as a template",
        request=NewTemplateSerializer,
        responses={201: TemplateSerializer, 400: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        given = validated(NewTemplateSerializer, request.data)
        job = visible_jobs(self.user).filter(pk=given.pop("job")).first()
        if job is None:
            raise serializers.ValidationError({"job": _("You have no job with this ID.")})
        template = job_templates.save_template(self.user, job, **given)
        return Response(TemplateSerializer(template).data, status.HTTP_201_CREATED)

    def perform_destroy(self, template: JobTemplate) -> None:
        job_templates.delete_template(self.user, template)
