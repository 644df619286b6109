"""The settings of a pool, flavor, grant and the like, as the audit log keeps them."""

from collections.abc import Callable
from typing import Any

from django.db.models import Field, Model

from accounts import audit
from accounts.encryption import EncryptedTextField
from pools import sizes, tolerations

# As an admin types them.
FORMATS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("cpu", "cpu_quota", "member_cpu_limit"), sizes.format_cpu),
    **dict.fromkeys(("memory", "storage", "memory_quota", "member_memory_limit"), sizes.format_bytes),
    "price": lambda price: None if price is None else f"{price.normalize():f}",
    "tolerations": lambda each: [tolerations.write(toleration) for toleration in each],
    "declared_size": lambda size: {name: _as_typed(name, amount) for name, amount in size.items()},
}
IN_TARGET = {"id", "pool", "workspace"}


def setting_fields(item: Model) -> list[Field]:
    """Return the columns that an admin sets, as opposed to those that Trainshed observes."""
    return [field for field in item._meta.concrete_fields if field.editable or field.name == "kubeconfig"]


def settings_of(item: Model) -> dict[str, Any]:
    fields = [field for field in setting_fields(item) if field.name not in IN_TARGET]
    columns = {field.name: _as_typed(field.name, getattr(item, field.name)) for field in fields}
    return columns | {
        field.name: sorted(map(str, field.value_from_object(item))) for field in item._meta.many_to_many
    }


def changes(before: dict[str, Any], item: Model) -> list[audit.Change]:
    """Return the changes from `before` to the item's settings. For a new item, defaults are left out."""
    after, fields = settings_of(item), setting_fields(item)
    if not before:
        defaults = {field.name for field in fields if field.value_from_object(item) == field.get_default()}
        after = {name: value for name, value in after.items() if name not in {*defaults, "name"}}
    return audit.differences(
        before, after, {field.name for field in fields if isinstance(field, EncryptedTextField)}
    )


def _as_typed(name: str, value: Any) -> Any:
    if isinstance(value, Model):
        return str(value)
    return FORMATS[name](value) if name in FORMATS else value
