"""Serializer fields that several apps use."""

from typing import Any

from rest_framework import serializers

from core import variables
from core.languages import in_readers_language


class Sentence(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return in_readers_language(value)


class VariablesDictField(serializers.DictField):
    def __init__(self, **kwargs: Any) -> None:
        value = serializers.CharField(allow_blank=True, trim_whitespace=False)
        defaults: dict[str, Any] = {"child": value, "required": False}
        super().__init__(**defaults | kwargs)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        given = super().to_internal_value(data)
        variables.validate(given)
        return given


class SecretVariablesDictField(serializers.DictField):
    """Values read back as null, and null keeps the stored value: what was read can be sent again."""

    def __init__(self, **kwargs: Any) -> None:
        value = serializers.CharField(allow_null=True, trim_whitespace=False)
        help_text = "Values are read back as null. Null keeps the stored value; a name left out is removed."
        defaults: dict[str, Any] = {"child": value, "required": False, "help_text": help_text}
        super().__init__(**defaults | kwargs)

    def to_representation(self, value: Any) -> dict[str, None]:
        return dict.fromkeys(value)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        stored = getattr(self.parent.instance, str(self.source), {})
        given = {
            name: value or stored.get(name, "") for name, value in super().to_internal_value(data).items()
        }
        variables.validate_secrets(given)
        return given
