"""Every API error is `{"errors": [{"field": ..., "message": ...}]}`."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.core.exceptions import ValidationError as DjangoValidationError
from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response

from accounts.api.parsers import TooLarge

WHOLE_REQUEST = {"detail", "non_field_errors", "__all__"}


class FieldErrorSerializer(serializers.Serializer):
    field = serializers.CharField(allow_blank=True, help_text="A path such as tasks.0.image, or empty.")
    message = serializers.CharField()


class ErrorsSerializer(serializers.Serializer):
    errors = FieldErrorSerializer(many=True)  # type: ignore[assignment]


def handler(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, DjangoValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    elif isinstance(error, RequestDataTooBig):
        error = TooLarge(_("The request is too large."))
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
