"""A pool's queue, and its workspaces' shares."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from core.api.errors import validated
from core.database import read_snapshot
from jobs.admission.overview import Entry, overview, with_people
from jobs.web.api.base import FindingsViewSet
from jobs.web.api.serializers import BasisField
from pools.access import visible_pools

MOST_ENTRIES = 10_000


class QueueQuerySerializer(serializers.Serializer):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=MOST_ENTRIES)
    offset = serializers.IntegerField(default=0, min_value=0, max_value=10**9)


class QueuedJobSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    workspace = serializers.CharField(source="workspace.name")
    owner = serializers.CharField(source="owner.username")
    reason = serializers.CharField(source="why_waiting.sentence")


class QueueEntrySerializer(serializers.Serializer[Entry]):
    place = serializers.IntegerField()
    job = QueuedJobSerializer(allow_null=True, help_text="Null if it is another workspace's.")
    priority = serializers.IntegerField()
    instances = serializers.IntegerField()
    cards = serializers.IntegerField()
    preemptible = serializers.BooleanField()
    waiting_since = serializers.DateTimeField()
    estimated_start = serializers.DateTimeField(allow_null=True)
    estimate_basis = BasisField()
    reserved_nodes = serializers.ListField(child=serializers.CharField())


class AmountsSerializer(serializers.Serializer):
    cards = serializers.IntegerField(allow_null=True)
    cpu_millicores = serializers.IntegerField(source="cpu", allow_null=True)
    memory_bytes = serializers.IntegerField(source="memory", allow_null=True)


class ShareSerializer(serializers.Serializer):
    workspace = serializers.CharField(source="grant.workspace.name")
    weight = serializers.IntegerField(source="grant.weight")
    quota = AmountsSerializer(source="grant.quota", help_text="Null: no limit, and no guarantee.")
    held = AmountsSerializer()
    borrowed = AmountsSerializer(help_text="Held by the jobs that the quota does not cover.")
    waiting = serializers.IntegerField(help_text="Jobs.")
    recent_use = serializers.FloatField(allow_null=True, help_text="Its part of the pool's, from 0 to 1.")


class QueueSerializer(serializers.Serializer):
    count = serializers.IntegerField(help_text="All waiting jobs.")
    waiting = QueueEntrySerializer(many=True)
    shares = ShareSerializer(many=True, help_text="Of your workspaces.")


class QueueViewSet(FindingsViewSet):
    serializer_class = QueueSerializer

    @extend_schema(summary="List a pool's waiting jobs in their order", parameters=[QueueQuerySerializer])
    @read_snapshot()
    def retrieve(self, request: Request, pool: str) -> Response:
        found = overview(get_object_or_404(visible_pools(self.user), name=pool.lower()), self.user)
        given = validated(QueueQuerySerializer, request.query_params)
        shown = with_people(found.entries[given["offset"] :][: given["limit"]])
        reply = {"count": len(found.entries), "waiting": shown, "shares": found.shares}
        return Response(QueueSerializer(reply).data)
