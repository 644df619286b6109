from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.web.api.permissions import IsSiteAdmin
from core.api.errors import validated
from pools import access, checkup, flavors, pull_secrets
from pools.capacity.usage import usage
from pools.connectivity.report import ConnectivityReport
from pools.connectivity.start import start
from pools.models import Federation, Flavor, Grant, Pool, Profile, Storage
from pools.web.api import reports, serializers
from pools.web.api.base import AdminWrites, InPool


class Pools(AdminWrites):
    """The pools granted to the caller. A new pool is granted to `default` unless `workspaces` is given."""

    queryset = Pool.objects.none()
    serializer_class = serializers.PoolSerializer
    lookup_url_kwarg = "pool"

    def get_queryset(self) -> QuerySet[Pool]:
        return access.visible_pools(self.user).prefetch_related("flavors", "workspaces")

    @action(detail=True, serializer_class=reports.CapacitySerializer)
    def capacity(self, request: Request, pool: str) -> Response:
        """Return the pool's nodes as last seen, and the largest job that fits now."""
        return Response(self.get_serializer(usage(self.get_object())).data)

    @extend_schema(responses=reports.CheckSerializer(many=True))
    @action(detail=True, permission_classes=[IsSiteAdmin], pagination_class=None)
    def checkup(self, request: Request, pool: str) -> Response:
        """Return what works, and how to mend what does not."""
        return Response(reports.CheckSerializer(checkup.run(self.get_object()), many=True).data)

    @extend_schema(responses=serializers.FlavorSerializer(many=True))
    @action(
        detail=True, url_path="suggested-flavors", permission_classes=[IsSiteAdmin], pagination_class=None
    )
    def suggested_flavors(self, request: Request, pool: str) -> Response:
        """Return flavors that divide the pool's nodes evenly. Post one to `flavors/` to add it."""
        now = usage(self.get_object())
        return Response(
            serializers.FlavorSerializer(flavors.suggestions(now.pool, now.nodes), many=True).data
        )

    @extend_schema(request=reports.PullSecretSerializer, responses={201: None})
    @action(detail=True, methods=["post"], url_path="pull-secrets")
    def add_pull_secret(self, request: Request, pool: str) -> Response:
        """Create a pull secret from registry credentials, or name one that exists."""
        given = reports.PullSecretSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        pull_secrets.add(self.user, self.get_object(), **given.validated_data)
        return Response(given.data, status.HTTP_201_CREATED)

    @action(detail=True, methods=["delete"], url_path=r"pull-secrets/(?P<secret>[\w.-]+)")
    def remove_pull_secret(self, request: Request, pool: str, secret: str) -> Response:
        """Stop using a pull secret. One that Trainshed created is deleted from the cluster."""
        pull_secrets.remove(self.user, self.get_object(), secret)
        return Response(status=status.HTTP_204_NO_CONTENT)


class Flavors(InPool):
    """A pool's named instance sizes."""

    queryset = Flavor.objects.none()
    serializer_class = serializers.FlavorSerializer
    lookup_url_kwarg = "flavor"

    def get_queryset(self) -> QuerySet[Flavor]:
        return self.pool.flavors.order_by("name")


class Grants(InPool):
    """The workspaces that may use a pool, with their quotas, queues, namespaces and folders."""

    queryset = Grant.objects.none()
    serializer_class = serializers.GrantSerializer
    lookup_field = "workspace__name__iexact"
    lookup_url_kwarg = "workspace"

    def get_queryset(self) -> QuerySet[Grant]:
        return (
            access.visible_grants(self.user).filter(pool=self.pool).select_related("workspace").order_by("pk")
        )


class StorageItems(InPool):
    """A pool's volumes and buckets. New storage is granted to `default` unless `workspaces` is given."""

    queryset = Storage.objects.none()
    serializer_class = serializers.StorageSerializer
    lookup_url_kwarg = "storage"

    def get_queryset(self) -> QuerySet[Storage]:
        return access.visible_storage(self.user).filter(pool=self.pool).prefetch_related("workspaces")


class Profiles(AdminWrites):
    """Vendor and network details, as data. Built-in profiles are read-only."""

    queryset = Profile.objects.all()
    serializer_class = serializers.ProfileSerializer
    permission_classes = [IsSiteAdmin]
    lookup_url_kwarg = "profile"


class Federations(AdminWrites):
    """Pools whose pods can reach each other."""

    queryset = Federation.objects.none()
    serializer_class = serializers.FederationSerializer
    lookup_url_kwarg = "federation"

    def get_queryset(self) -> QuerySet[Federation]:
        return access.visible_federations(self.user).prefetch_related("pools")

    def get_serializer_context(self) -> dict[str, Any]:
        visible = access.visible_pools(self.request.user).values_list("name", flat=True)
        return {**super().get_serializer_context(), "visible_pools": visible}

    @action(detail=True, permission_classes=[IsSiteAdmin], serializer_class=reports.ConnectivitySerializer)
    def connectivity(self, request: Request, federation: str) -> Response:
        """Return the latest connectivity test."""
        if (report := ConnectivityReport.of(self.get_object())) is None:
            raise Http404
        return Response(self.get_serializer(report).data)

    @extend_schema(responses={202: reports.ConnectivitySerializer})
    @connectivity.mapping.post
    def test_connectivity(self, request: Request, federation: str) -> Response:
        """Start probe pods that call each other. Read the result with GET."""
        given = validated(reports.ConnectivitySerializer, request.data)
        report = start(self.user, self.get_object(), given["image"])
        return Response(self.get_serializer(report).data, status.HTTP_202_ACCEPTED)
