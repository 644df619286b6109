"""A pool's faulty nodes, and tests of its nodes."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.web.api.permissions import IsSiteAdmin
from core.api.errors import ErrorsSerializer, validated
from jobs.nodes import report, requests
from jobs.web.api.base import FindingsViewSet
from pools.access import visible_pools
from pools.models import Pool


class NodeName(serializers.RegexField):
    def __init__(self, **options: str) -> None:
        super().__init__(r"^[\w.-]+$", max_length=253, **options)  # type: ignore[arg-type]

    def to_internal_value(self, data: str) -> str:
        return super().to_internal_value(data).lower()


class NodeFaultSerializer(serializers.Serializer):
    at = serializers.DateTimeField()
    source = serializers.CharField(help_text="cluster, job or test.")  # type: ignore[assignment]
    pool = serializers.CharField()
    job = serializers.CharField(allow_null=True)
    reason = serializers.CharField()


class FaultyNodeSerializer(serializers.Serializer):
    name = serializers.CharField()
    quarantined_since = serializers.DateTimeField(allow_null=True)
    reason = serializers.CharField(help_text="Why it is quarantined.")
    closed = serializers.BooleanField(
        help_text="False for one that stays open so that most of the pool does."
    )
    fault_count = serializers.IntegerField()
    faults = NodeFaultSerializer(many=True, help_text="The latest first.")


class NodeResultSerializer(serializers.Serializer):
    name = serializers.CharField()
    result = serializers.CharField(help_text="pending, passed, failed, slow or untested.")
    detail = serializers.CharField()


class NodeTestSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)
    nodes = NodeResultSerializer(many=True)


class NodeHealthSerializer(serializers.Serializer):
    nodes = FaultyNodeSerializer(many=True, help_text="Those with a fault in the last 90 days.")
    tests = NodeTestSerializer(many=True, help_text="The last five, the latest first.")


class TestNodesSerializer(serializers.Serializer):
    nodes = serializers.ListField(
        child=NodeName(), default=list, max_length=requests.MOST_NODES, help_text="Empty: all."
    )


class ReopenNodeSerializer(serializers.Serializer):
    node = NodeName()


class NodeHealthViewSet(FindingsViewSet):
    permission_classes = [IsSiteAdmin]
    serializer_class = NodeHealthSerializer

    @extend_schema(summary="List a pool's faulty nodes and its latest node tests")
    def retrieve(self, request: Request, pool: str) -> Response:
        return Response(report.health_of(self._pool(pool)))

    @extend_schema(
        summary="Start a node test",
        request=TestNodesSerializer,
        responses={202: NodeTestSerializer, 400: ErrorsSerializer},
    )
    def test(self, request: Request, pool: str) -> Response:
        test = requests.request_test(
            self.user, self._pool(pool), validated(TestNodesSerializer, request.data)["nodes"]
        )
        return Response(report.test_as_data(test), status.HTTP_202_ACCEPTED)

    @extend_schema(
        summary="Let a faulty node take jobs again",
        request=ReopenNodeSerializer,
        responses={204: None, 400: ErrorsSerializer},
    )
    def reopen(self, request: Request, pool: str) -> Response:
        requests.reopen(self.user, self._pool(pool), validated(ReopenNodeSerializer, request.data)["node"])
        return Response(status=status.HTTP_204_NO_CONTENT)

    def _pool(self, name: str) -> Pool:
        return get_object_or_404(visible_pools(self.user), name=name.lower())
