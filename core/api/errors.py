"""Every API error is `{"errors": [{"field": ..., "message": ...}]}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.core.exceptions import ValidationError as DjangoValidationError
from django.db import OperationalError
from django.http import Http404
from django.utils.translation import gettext_lazy as _
from rest_framework import exceptions, serializers, status, views
from rest_framework.response import Response

from core.api.parsers import TooLarge, too_large
from core.resilience import Unavailable

logger = logging.getLogger(__name__)

WHOLE_REQUEST = {"detail", "non_field_errors", "__all__"}


class FieldErrorSerializer(serializers.Serializer):
    field = serializers.CharField(allow_blank=True, help_text="A path such as tasks.0.image, or empty.")
    message = serializers.CharField()


class ErrorsSerializer(serializers.Serializer):
    errors = FieldErrorSerializer(many=True)  # type: ignore[assignment]


class ServiceUnavailable(exceptions.APIException):
    status_code = status.HTTP_503_SERVICE_UNAVAILABLE


def validated(serializer: type[serializers.BaseSerializer], data: Any) -> dict[str, Any]:
    """Return a request's values, or raise the error that is answered with 400."""
    given = serializer(data=data)
    given.is_valid(raise_exception=True)
    return given.validated_data


def handler(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, DjangoValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    elif isinstance(error, RequestDataTooBig):
        error = TooLarge(too_large())
    elif isinstance(error, OperationalError):
        logger.error("The database failed: %s", error)
        error = ServiceUnavailable(_("The database does not answer. Try again in a moment."))
    elif isinstance(error, Unavailable):
        error = ServiceUnavailable(str(error))
    elif isinstance(error, Http404):
        error = exceptions.NotFound()  # Django's own wording names the model class.
    response = views.exception_handler(error, context)
    if response is not None:
        response.data = {"errors": list(_flatten(response.data, ()))}
    return response


def _flatten(detail: Any, path: tuple[str, ...]) -> Iterator[dict[str, str]]:
    if isinstance(detail, dict):
        for key, value in detail.items():
            yield from _flatten(value, path if key in WHOLE_REQUEST else (*path, str(key)))
    elif isinstance(detail, list):
        for index, value in enumerate(detail):
            yield from _flatten(value, (*path, str(index)) if isinstance(value, dict | list) else path)
    else:
        yield {"field": ".".join(path), "message": str(detail)}
