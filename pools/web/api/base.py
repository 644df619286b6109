"""What the pools API shares: anyone reads what they may see, and site admins change it."""

from typing import Any

from django.db.models import Model
from django.shortcuts import get_object_or_404
from django.utils.functional import cached_property
from django.utils.translation import gettext as _
from rest_framework import serializers, viewsets
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from accounts.access import is_site_admin
from accounts.web.api.permissions import IsSiteAdmin, WithCaller
from pools import access, changes
from pools.models import Pool


class AuditedSerializer(serializers.ModelSerializer):
    """Saves through `changes`. Fields outside `Meta.public` are shown to site admins only."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := [name for name in data if name not in self.fields]):
            raise serializers.ValidationError({unknown[0]: [_("There is no such field.")]})
        return super().to_internal_value(data)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        shown = super().to_representation(instance)
        public = getattr(self.Meta, "public", None)
        if public is None or is_site_admin(self.context["request"].user):
            return shown
        return {name: shown[name] for name in public}

    def create(self, validated_data: dict[str, Any]) -> Model:
        model: Any = self.Meta.model
        return self.update(model(), validated_data)

    def update(self, instance: Any, validated_data: dict[str, Any]) -> Model:
        loaded = changes.values_of(instance)
        many = {field.name for field in instance._meta.many_to_many}
        for name in validated_data.keys() - many:
            setattr(instance, name, validated_data[name])
        relations = {name: validated_data[name] for name in validated_data.keys() & many}
        changes.save(self.context["request"].user, instance, loaded, **relations)
        return instance


class AdminWrites(WithCaller, viewsets.ModelViewSet):
    http_method_names = ["get", "head", "post", "patch", "delete"]
    lookup_field = "name__iexact"
    lookup_value_regex = r"[\w.-]+"
    filter_backends = ()

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if request.method not in SAFE_METHODS and not is_site_admin(request.user):
            self.permission_denied(request, str(IsSiteAdmin.message))

    def perform_destroy(self, instance: Any) -> None:
        changes.delete(self.user, instance)


class InPool(AdminWrites):
    @cached_property
    def pool(self) -> Pool:
        return get_object_or_404(access.visible_pools(self.user), name__iexact=self.kwargs["pool"])

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(pool=self.pool)
