from typing import Any

from rest_framework import serializers

from accounts import actions
from accounts.models import AuditEntry, Membership, Role, Token, User, Workspace
from core.api.fields import SecretVariablesDictField, Sentence, VariablesDictField


class RoleField(serializers.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__([role.name.lower() for role in Role], **kwargs)

    def to_representation(self, value: Any) -> str:
        return Role(value).name.lower()

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(str(data).strip().lower()).upper()]


class MemberSerializer(serializers.Serializer[Membership]):
    username = serializers.CharField(source="user.username")
    role = RoleField(default=Role.MEMBER)


class NewRoleSerializer(serializers.Serializer[Membership]):
    role = RoleField()


class OwnRoleSerializer(serializers.Serializer[Membership]):
    workspace = serializers.CharField(source="workspace.name")
    role = RoleField()


class UserSerializer(serializers.ModelSerializer[User]):
    password = serializers.CharField(write_only=True, required=False, trim_whitespace=False)
    site_admin = serializers.BooleanField(source="is_superuser", required=False)
    enabled = serializers.BooleanField(source="is_active", required=False)
    workspaces = OwnRoleSerializer(source="memberships", many=True, read_only=True)

    class Meta:
        model = User
        fields = [
            "username",
            "full_name",
            "email",
            "password",
            "site_admin",
            "enabled",
            "workspaces",
            "last_login",
        ]
        read_only_fields = ["last_login"]

    def create(self, values: dict[str, Any]) -> User:
        return self.update(User(), values)

    def update(self, user: User, values: dict[str, Any]) -> User:
        return actions.save_user(self.context["request"].user, user, values)


class WorkspaceSerializer(serializers.ModelSerializer[Workspace]):
    env = VariablesDictField()
    secret_env = SecretVariablesDictField()

    class Meta:
        model = Workspace
        fields = ["name", "description", "max_priority", "env", "secret_env"]

    def create(self, values: dict[str, Any]) -> Workspace:
        return self.update(Workspace(), values)

    def update(self, workspace: Workspace, values: dict[str, Any]) -> Workspace:
        return actions.save_workspace(self.context["request"].user, workspace, values)


class TokenSerializer(serializers.ModelSerializer[Token]):
    class Meta:
        model = Token
        fields = ["id", "name", "created_at", "expires_at", "last_used_at"]


class ChangeSerializer(serializers.Serializer):
    field = serializers.CharField()
    key = serializers.CharField(required=False, help_text="In a mapping, such as a variable's name.")
    old = serializers.JSONField(required=False, help_text="Null if there was none. A secret reads as dots.")
    new = serializers.JSONField(required=False)


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    changes = ChangeSerializer(many=True)
    detail = Sentence(required=False, allow_blank=True)
    user = serializers.CharField(source="username")
    workspace = serializers.CharField(source="workspace_name")

    class Meta:
        model = AuditEntry
        fields = ["id", "created_at", "user", "action", "target", "workspace", "detail", "changes"]
