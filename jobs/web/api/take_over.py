from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.web.api.permissions import IsSiteAdmin
from jobs.lifecycle import orphans
from jobs.planning import Invalid, error
from jobs.web.api.base import FindingsViewSet
from pools.access import visible_pools
from pools.kube import ClusterError
from pools.models import Pool


class TakeOverSerializer(serializers.Serializer):
    instances = serializers.ListField(child=serializers.CharField(), help_text="Those that it would delete.")


class TakeOverViewSet(FindingsViewSet):
    permission_classes = [IsSiteAdmin]
    serializer_class = TakeOverSerializer

    @extend_schema(summary="List the running instances that taking over a superseded pool would delete")
    def retrieve(self, request: Request, pool: str) -> Response:
        return Response({"instances": orphans.unknown_instances(self._superseded(pool))})

    @extend_schema(summary="Take over a superseded pool", request=None, responses={204: None})
    def create(self, request: Request, pool: str) -> Response:
        orphans.take_over(self.user, self._superseded(pool))
        return Response(status=status.HTTP_204_NO_CONTENT)

    def handle_exception(self, failure: Exception) -> Response:
        unanswered = isinstance(failure, ClusterError)
        return super().handle_exception(Invalid([error("", str(failure))]) if unanswered else failure)

    def _superseded(self, name: str) -> Pool:
        pool = get_object_or_404(visible_pools(self.user), name=name.lower())
        if not pool.superseded:
            raise Invalid([error("", _("This console runs the pool already."))])
        return pool
