from typing import cast

from rest_framework import status, viewsets
from rest_framework.response import Response

from accounts.models import User
from jobs.findings import Invalid


class FindingsViewSet(viewsets.GenericViewSet):
    """Answers `Invalid` with 400 and its findings."""

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, Invalid):
            errors = [finding.as_dict() for finding in error.findings]
            return Response({"errors": errors}, status.HTTP_400_BAD_REQUEST)
        return super().handle_exception(error)
