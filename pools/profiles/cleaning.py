"""Checks a profile that an admin wrote, so that a slip shows on saving and not in every later job."""

import json
from collections.abc import Callable
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from core import variables
from pools import labels, validators
from pools.profiles.schema import ProfileSettings
from pools.sizes import format_bytes, parse_bytes

OUR_PREFIX = labels.INSTALLATION.partition("/")[0] + "/"


def clean_settings(data: Any) -> dict:
    if not isinstance(data, dict):
        raise ValidationError(_("Write the settings as “name: value” lines."))
    try:
        profile = ProfileSettings.model_validate(
            {key: value for key, value in data.items() if value is not None}
        )
    except pydantic.ValidationError as invalid:
        problems = [f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors()]
        raise ValidationError(problems[:10]) from invalid
    if profile.vendor != "cpu" and not profile.accelerator:
        raise ValidationError(_("accelerator: name the resource, such as nvidia.com/gpu."))
    for name, check in CHECKS.items():
        try:
            if value := getattr(profile, name):
                check(value)
        except ValidationError as error:
            raise ValidationError(f"{name}: {error.messages[0]}") from error
    try:
        profile.shm_size = profile.shm_size and format_bytes(parse_bytes(profile.shm_size))
    except ValueError as error:
        raise ValidationError(f"shm_size: {error}") from error
    if "\\u0000" in json.dumps(data):
        raise ValidationError(_("A profile cannot hold a NUL character."))
    return profile.model_dump(mode="json", exclude_defaults=True)


def _keys(pairs: dict[str, str]) -> None:
    for key in pairs:
        validators.label_key(key)
        if key.startswith(OUR_PREFIX):
            raise ValidationError(_("“%(key)s” belongs to Trainshed itself.") % {"key": key})


def _labels(pairs: dict[str, str]) -> None:
    _keys(pairs)
    validators.labels(pairs)


def _mounts(mounts: list) -> None:
    for mount in mounts:
        validators.absolute_path(mount.host_path)
        validators.absolute_path(mount.path or mount.host_path)


def _patch(patch: dict) -> None:
    if not (set(patch) <= {"metadata", "spec"} and all(isinstance(part, dict) for part in patch.values())):
        raise ValidationError(_("A pod template has only “metadata” and “spec”."))


CHECKS: dict[str, Callable[[Any], None]] = {
    "accelerator": validators.label_key,
    "extra_resources": _keys,
    "labels": _labels,
    "annotations": _keys,
    "node_selector": validators.labels,
    "host_mounts": _mounts,
    "env": variables.validate,
    "env_without_cards": variables.validate,
    "env_from_annotations": variables.validate,
    "rank_table_annotation": validators.label_key,
    "pod_patch": _patch,
}
