from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import ErrorsSerializer, validated
from jobs.files import tokens
from jobs.models import GitToken
from jobs.web.api.base import FindingsViewSet
from jobs.web.token_form import GitTokenForm


class GitTokenSerializer(serializers.Serializer):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField()
    server = serializers.CharField(help_text="Such as github.com. The token is sent to no other.")
    token = serializers.CharField(write_only=True)
    username = serializers.CharField(required=False, allow_blank=True)
    workspace = serializers.CharField(required=False, allow_null=True, help_text="Share it with this one.")
    created_at = serializers.DateTimeField(read_only=True)


@extend_schema_view(
    list=extend_schema(summary="List your git tokens"), destroy=extend_schema(summary="Delete a git token")
)
class GitTokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, FindingsViewSet):
    queryset = GitToken.objects.none()  # For the schema.
    serializer_class = GitTokenSerializer
    lookup_url_kwarg = "git_token_id"
    lookup_value_regex = r"[0-9]+"

    def get_queryset(self) -> QuerySet[GitToken]:
        return self.user.git_tokens.select_related("workspace").order_by("name")

    @extend_schema(
        summary="Store a git token, or replace yours of the same name",
        responses={201: GitTokenSerializer, 400: ErrorsSerializer},
    )
    def create(self, request: Request) -> Response:
        form = GitTokenForm(self.user, validated(GitTokenSerializer, request.data))
        if not form.is_valid():
            raise ValidationError(form.errors.as_data())
        return Response(GitTokenSerializer(form.save()).data, status.HTTP_201_CREATED)

    def perform_destroy(self, token: GitToken) -> None:
        tokens.remove(self.user, token)
