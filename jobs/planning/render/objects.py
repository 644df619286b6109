"""The frame of every manifest, and small tools for filling it."""

import re
from typing import Any

from jobs.planning.plan import Plan
from jobs.planning.render import labels

Manifest = dict[str, Any]
MASK = "(hidden)"


def object_name(plan: Plan, pool: str) -> str:
    """Return the name of a task's objects. It is the task's own, since two pools may share a namespace."""
    position = [task.pool for task in plan.spec.tasks].index(pool)
    return f"{plan.name}-t{position}" if position else plan.name


def manifest(plan: Plan, pool: str, api_version: str, kind: str, suffix: str = "", **body: Any) -> Manifest:
    metadata = {
        "name": object_name(plan, pool) + suffix,
        "namespace": plan.resolved.pools[pool].namespace,
        "labels": labels.of_attempt(plan, pool),
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def literal(text: str) -> str:
    """Escape text for an argument or a variable, where Kubernetes rewrites `$$` and `$(NAME)`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def annotation_path(name: str) -> str:
    return f"metadata.annotations['{name}']"


def filled(**fields: Any) -> Manifest:
    return {name: value for name, value in fields.items() if value}


def merged(base: Any, patch: Any) -> Any:
    """Apply a patch. Mappings merge and null removes; list items merge by name, and the others are added."""
    if isinstance(base, dict) and isinstance(patch, dict):
        both = base | {key: merged(base.get(key), value) for key, value in patch.items()}
        return {key: value for key, value in both.items() if value is not None}
    if isinstance(base, list) and isinstance(patch, list):
        changes = {item_key(item): item for item in patch}
        kept = [merged(item, changes.pop(item_key(item), item)) for item in base]
        return kept + list(changes.values())
    return patch


def item_key(item: Any) -> str:
    if isinstance(item, dict):
        return str(item.get("mountPath") or item.get("name") or item)
    return str(item)
