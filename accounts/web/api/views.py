from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, mixins, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from accounts import access, actions, audit
from accounts.models import AuditEntry, Membership, Role, Token, User, Workspace
from accounts.web.api import serializers
from accounts.web.api.permissions import IsSiteAdmin, WithCaller
from accounts.web.filters import AuditFilter
from core.api.errors import validated

WITHOUT_PUT = ["get", "post", "patch", "delete", "head", "options"]


class Me(WithCaller, generics.RetrieveAPIView[User]):
    """The caller, with their workspaces and roles."""

    serializer_class = serializers.UserSerializer

    def get_object(self) -> User:
        return User.objects.prefetch_related("memberships__workspace").get(pk=self.user.pk)


class Users(WithCaller, viewsets.ModelViewSet[User]):
    """For site admins. Disabling a user ends their sessions, sockets and tokens."""

    queryset = User.objects.prefetch_related("memberships__workspace")
    serializer_class = serializers.UserSerializer
    permission_classes = [IsSiteAdmin]
    http_method_names = WITHOUT_PUT
    lookup_field = "username__iexact"
    lookup_url_kwarg = "username"
    lookup_value_regex = r"[\w.@+-]+"

    def perform_destroy(self, user: User) -> None:
        actions.delete_user(self.user, user)


class Workspaces(WithCaller, viewsets.ModelViewSet[Workspace]):
    """The caller's workspaces. Site admins create and delete them; a workspace's admins edit it."""

    serializer_class = serializers.WorkspaceSerializer
    http_method_names = WITHOUT_PUT
    lookup_field = "name__iexact"
    lookup_url_kwarg = "workspace"
    lookup_value_regex = r"[\w-]+"

    def get_queryset(self) -> QuerySet[Workspace]:
        return access.workspaces_for(self.request.user)

    def create(self, request: Request, *args: object, **kwargs: object) -> Response:
        # Before validation, whose "name is taken" would tell anyone which workspaces exist.
        if not access.is_site_admin(request.user):
            self.permission_denied(request, str(access.SITE_ADMINS_ONLY))
        return super().create(request)

    def perform_destroy(self, workspace: Workspace) -> None:
        actions.delete_workspace(self.user, workspace)


class Members(
    WithCaller, mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[Membership]
):
    """A workspace's members and their roles."""

    queryset = Membership.objects.none()
    serializer_class = serializers.MemberSerializer
    lookup_field = "user__username__iexact"
    lookup_url_kwarg = "username"
    lookup_value_regex = Users.lookup_value_regex

    def workspace(self) -> Workspace:
        return get_object_or_404(
            access.workspaces_for(self.request.user), name=self.kwargs["workspace"].lower()
        )

    def get_queryset(self) -> QuerySet[Membership]:
        return self.workspace().memberships.select_related("user")

    @extend_schema(responses={200: serializers.MemberSerializer})
    def create(self, request: Request, workspace: str) -> Response:
        """Add a member, or change a member's role. Only PATCH demotes a workspace admin."""
        found, values = self.workspace(), validated(self.serializer_class, request.data)
        membership = actions.add_member(
            self.user, found, values["user"]["username"], values["role"], keep=Role.ADMIN
        )
        return Response(self.get_serializer(membership).data)

    @extend_schema(request=serializers.NewRoleSerializer, responses={200: serializers.MemberSerializer})
    def partial_update(self, request: Request, workspace: str, username: str) -> Response:
        """Change a member's role."""
        membership, given = self.get_object(), validated(serializers.NewRoleSerializer, request.data)
        changed = actions.change_role(self.user, membership.workspace, username, given["role"])
        return Response(self.get_serializer(changed).data)

    def perform_destroy(self, membership: Membership) -> None:
        actions.remove_member(self.user, membership)


class Tokens(WithCaller, mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet[Token]):
    """The caller's tokens. They are made on the account page, so that a token cannot outlive its expiry."""

    queryset = Token.objects.none()
    serializer_class = serializers.TokenSerializer
    lookup_url_kwarg = "token_id"
    lookup_value_regex = r"[0-9]+"

    def get_queryset(self) -> QuerySet[Token]:
        return self.user.tokens.all()

    def perform_destroy(self, token: Token) -> None:
        actions.revoke_token(token)


class AuditLog(generics.ListAPIView[AuditEntry]):
    """Everything for a site admin; for a workspace's admins, what happened in it. Newest first."""

    serializer_class = serializers.AuditEntrySerializer
    filterset_class = AuditFilter

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return audit.entries_for(self.request.user)
