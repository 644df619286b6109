from typing import Any

from django.contrib.auth.validators import UnicodeUsernameValidator
from drf_spectacular import openapi

from core.api.errors import ErrorsSerializer


class AutoSchema(openapi.AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> Any:
        """Add the refusal that every operation can give."""
        refusal = self._get_response_for_code(ErrorsSerializer, "4XX", ["application/json"], direction)
        return super()._get_response_bodies(direction) | {"4XX": refusal | {"description": "Refused"}}

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> Any:
        """Mark as optional the fields that only a site admin's reply has."""
        schema = super()._map_basic_serializer(serializer, direction)
        public = getattr(getattr(serializer, "Meta", None), "public", None)
        if public and direction == "response":
            schema["required"] = [name for name in schema["required"] if name in public]
        return schema

    def _insert_field_validators(self, field: Any, schema: Any) -> None:
        super()._insert_field_validators(field, schema)
        if any(isinstance(each, UnicodeUsernameValidator) for each in field.validators):
            del schema["pattern"]  # Its \w is any script's letter to Python, and only ASCII to JSON Schema.
