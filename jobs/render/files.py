"""The wrapper and the other small files that an instance starts with."""

from functools import cache
from importlib.resources import files

from jobs import examples
from jobs.plan import Plan
from jobs.render import labels
from jobs.render.objects import Manifest, manifest, object_name

WRAPPER = "wrapper.sh"
INSTANCE_VARIABLES = "instances.sh"


@cache
def wrapper() -> str:
    return files("jobs").joinpath(WRAPPER).read_text(encoding="utf-8")


def control_files(plan: Plan, pool: str) -> dict[str, str]:
    """By their path in the wrapper's control folder."""
    code = plan.spec.task_in(pool).code
    example = examples.find(code.example).files if code and code.source == "example" else {}
    return {WRAPPER: wrapper()} | {f"code/{name}": text for name, text in example.items()}


def key(path: str) -> str:
    return path.strip("/").replace("/", "_")


def config_map(plan: Plan, pool: str, more: dict[str, str]) -> Manifest:
    texts = control_files(plan, pool) | {file.path: file.text for file in plan.files} | more
    return manifest(plan, pool, "v1", "ConfigMap", data={key(path): text for path, text in texts.items()})


def files_patch(plan: Plan, pool: str) -> Manifest:
    """What these files add to a pod."""
    name = object_name(plan, pool)
    paths = [*control_files(plan, pool), *([INSTANCE_VARIABLES] if plan.operator else [])]
    annotations = [
        {"path": path, "fieldRef": {"fieldPath": f"metadata.annotations['{annotation}']"}}
        for path, annotation in (("gate", labels.GATE), ("commit", labels.COMMIT))
    ]
    sources = [
        {"configMap": {"name": name, "items": [{"key": key(path), "path": path} for path in paths]}},
        {"downwardAPI": {"items": annotations}},
    ]
    volumes: list[Manifest] = [
        {"name": "trainshed", "projected": {"sources": sources}},
        {"name": "trainshed-state", "emptyDir": {}},
    ]
    mounts = [
        {"name": "trainshed", "mountPath": labels.CONTROL_DIR},
        {"name": "trainshed-state", "mountPath": labels.STATE_DIR},
    ]
    if plan.files:
        items = [
            {"key": key(file.path), "path": key(file.path), "mode": 0o555 if file.executable else 0o444}
            for file in plan.files
        ]
        volumes.append({"name": "trainshed-files", "configMap": {"name": name, "items": items}})
        mounts += [
            {"name": "trainshed-files", "mountPath": file.path, "subPath": key(file.path)}
            for file in plan.files
        ]
    return {"spec": {"volumes": volumes, "containers": [{"volumeMounts": mounts}]}}
