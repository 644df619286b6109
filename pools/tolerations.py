"""Tolerations, written as `kubectl taint` writes taints: KEY[=VALUE][:EFFECT]. `*` is any key."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from pools import validators

EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


def parse(text: str) -> dict[str, str]:
    taint, _colon, effect = re.sub(r"\s*([=:])\s*", r"\1", text.strip()[:1000]).partition(":")
    key, equals, value = taint.partition("=")
    if effect and effect.lower() not in EFFECTS:
        message = _("“%(effect).80s” is not an effect. Use NoSchedule, PreferNoSchedule or NoExecute.")
        raise ValidationError(message % {"effect": effect})
    toleration = {"operator": "Equal", "value": value} if equals else {"operator": "Exists"}
    if taint != "*":
        validators.labels({key: value})
        toleration = {"key": key} | toleration
    return toleration | {"effect": EFFECTS[effect.lower()]} if effect else toleration


def write(toleration: dict[str, str]) -> str:
    value = "" if toleration.get("operator") == "Exists" else f"={toleration.get('value', '')}"
    effect = f":{toleration['effect']}" if toleration.get("effect") else ""
    return f"{toleration.get('key') or '*'}{value}{effect}"


def first_untolerated(taints: list[dict], tolerations: list[dict]) -> str:
    """Return the first taint that keeps a pod with these tolerations off a node, or an empty string."""
    for taint in taints:
        if taint["effect"] != "PreferNoSchedule" and not any(_tolerates(each, taint) for each in tolerations):
            value = f"={taint['value']}" if taint.get("value") else ""
            return f"{taint['key']}{value}:{taint['effect']}"
    return ""


def _tolerates(toleration: dict, taint: dict) -> bool:
    if toleration.get("effect", "") not in ("", taint["effect"]):
        return False
    if toleration.get("key", "") not in ("", taint["key"]):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")
