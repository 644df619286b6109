from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from pools import sizes, tolerations
from pools.validators import MAX_CARDS


class ByName(serializers.SlugRelatedField):
    """A related object, by its name in any case."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs["slug_field"] = "name"
        super().__init__(**kwargs)

    def to_internal_value(self, data: Any) -> Any:
        name = serializers.CharField().run_validation(data)
        assert self.queryset is not None
        found = self.queryset.filter(name__iexact=name).first()
        if found is None:
            self.fail("does_not_exist", slug_name="name", value=name[:80])
        return found


class Quantity(serializers.CharField):
    parse: Callable[[str], int]
    write: Callable[[int], str]

    def run_validation(self, data: Any = serializers.empty) -> Any:
        text = super().run_validation(data)
        try:
            return self.parse(text)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from error

    def to_representation(self, value: Any) -> str:
        return self.write(value)


class Cpu(Quantity):
    parse, write = staticmethod(sizes.parse_cpu), staticmethod(sizes.format_cpu)


class Bytes(Quantity):
    parse, write = staticmethod(sizes.parse_bytes), staticmethod(sizes.format_bytes)


class Toleration(serializers.CharField):
    def run_validation(self, data: Any = serializers.empty) -> Any:
        if isinstance(data, dict):  # As Kubernetes writes it.
            data = tolerations.write(data)
        return tolerations.parse(super().run_validation(data))

    def to_representation(self, value: Any) -> str:
        return tolerations.write(value)


def words(**kwargs: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), required=False, **kwargs)


class SizeSerializer(serializers.Serializer):
    cpu = Cpu(required=False, help_text="Cores or millicores: 4, 0.5, 500m.")
    memory = Bytes(required=False, help_text="With a unit: 16Gi.")
    accelerators = serializers.IntegerField(required=False, min_value=0, max_value=MAX_CARDS)
    storage = Bytes(required=False, help_text="Ephemeral storage.")
