"""The wrapper and the other small files that an instance starts with."""

from jobs.planning import examples
from jobs.planning.plan import Plan
from jobs.planning.render import labels
from jobs.planning.render.objects import Manifest, annotation_path, filled, manifest, object_name
from jobs.runtime import script

WRAPPER = "wrapper.sh"
SCRIPTS = (WRAPPER, "stop.sh")
INSTANCE_VARIABLES = "instances.sh"
ADDRESSES = "addresses.sh"
LISTENER = ("sitecustomize.py", "trainshed_listener.py")
MEMLOCK, INTERFACE = "memlock.sh", "interface.sh"


def as_instance(*argv: str) -> list[str]:
    """Run a command with the instance's capabilities, without which it could not look into its processes."""
    memlock = f"{labels.CONTROL_DIR}/{MEMLOCK}"
    return ["/bin/sh", "-c", f'[ ! -f {memlock} ] || . {memlock}; exec "$@"', "sh", *argv]


def control_files(plan: Plan, pool: str) -> dict[str, str]:
    """Return the files of the wrapper's control folder, by path."""
    code = plan.spec.task_in(pool).code
    example = examples.find(code.example).files if code and code.source == "example" else {}
    scripts = {name: script(name) for name in SCRIPTS}
    if not plan.standalone:
        scripts |= {f"python/{name}": script(f"stacks/{name}") for name in LISTENER}
    if plan.resolved.pools[pool].profile.locks_memory:
        scripts[MEMLOCK] = script(f"rdma/{MEMLOCK}")
    if plan.needs_addresses:
        scripts[ADDRESSES] = ""  # Until every instance has one.
    if picks_interface(plan, pool):
        scripts[INTERFACE] = script(f"rdma/{INTERFACE}")
    return scripts | plan.control_files | {f"code/{name}": text for name, text in example.items()}


def picks_interface(plan: Plan, pool: str) -> bool:
    return plan.resolved.host_network(pool) and plan.resolved.pools[pool].profile.vendor == "nvidia"


def key(path: str) -> str:
    return path.strip("/").replace("/", "_")


def config_map(plan: Plan, pool: str, more: dict[str, str]) -> Manifest:
    texts = control_files(plan, pool) | {file.path: file.text for file in plan.files} | more
    return manifest(plan, pool, "v1", "ConfigMap", data={key(path): text for path, text in texts.items()})


def files_patch(plan: Plan, pool: str) -> Manifest:
    name = object_name(plan, pool)
    paths = [*control_files(plan, pool), *([INSTANCE_VARIABLES] if plan.operator else [])]
    annotations = [
        {"path": path, "fieldRef": {"fieldPath": annotation_path(annotation)}}
        for path, annotation in (("gate", labels.BARRIER), ("commit", labels.COMMIT))
    ]
    control = [filled(key=key(path), path=path, mode=path.startswith("bin/") and 0o555) for path in paths]
    sources = [
        {"configMap": {"name": name, "items": control}},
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
