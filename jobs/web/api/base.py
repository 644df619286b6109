from django.db.models import QuerySet
from rest_framework import status, views, viewsets
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from accounts.web.api.permissions import WithCaller
from jobs.planning import Invalid


class AnswersFindings(views.APIView):
    """Answers `Invalid` with 400 and its findings."""

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, Invalid):
            errors = [finding.as_dict() for finding in error.findings]
            return Response({"errors": errors}, status.HTTP_400_BAD_REQUEST)
        return super().handle_exception(error)


class FindingsViewSet(WithCaller, viewsets.GenericViewSet, AnswersFindings):
    def paged(self, rows: QuerySet, serializer: type[BaseSerializer]) -> Response:
        return self.get_paginated_response(serializer(self.paginate_queryset(rows), many=True).data)
