"""How a task's code and tools reach its pods. Only the init container `code` sees the keys."""

import base64

from jobs.planning.plan import CODE_DIR, InstancePlan, Plan
from jobs.planning.render import folders, labels, tools
from jobs.planning.render.fetching import (
    ARCHIVE,
    AWAIT_UPLOAD,
    FETCHER,
    INBOX_VARIABLE,
    UNPACK_UPLOAD,
    Fetch,
    plan_fetch,
    secret_name,
)
from jobs.planning.render.objects import MASK, Manifest, annotation_path, filled, manifest, object_name
from jobs.planning.render.storage import mount_of_storage, storage_to_volume
from jobs.planning.render.variables import variables_to_env

CONTAINER, SECRET_SUFFIX = "code", "-code"
FETCHER_IN_TOOLS_IMAGE = "jobs.files.fetch"  # Sites build that image themselves, so the name is fixed.
FETCHED, SOURCE = "/fetched", "/source"


def code_secret(plan: Plan, pool: str, values: dict[str, str] | None) -> list[Manifest]:
    """Return the fetch's own Secret: all of the job's other one goes to the training container."""
    fetch = plan_fetch(plan, pool)
    if fetch and fetch.script == UNPACK_UPLOAD:
        archive = base64.b64encode(MASK.encode()).decode() if values is None else values[secret_name(ARCHIVE)]
        return [manifest(plan, pool, "v1", "Secret", SECRET_SUFFIX, data={ARCHIVE: archive})]
    names = fetch.secrets if fetch else []
    data = {name: MASK if values is None else values.get(secret_name(name), "") for name in names}
    return [manifest(plan, pool, "v1", "Secret", SECRET_SUFFIX, stringData=data)] if data else []


def code_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    """Return what the init containers add to a pod, and where the training container finds their work."""
    volumes: list[Manifest] = []
    mounts: list[Manifest] = []
    preparers = folders.checking_containers(plan, instance)
    code, fetch = plan.spec.task_in(instance.pool).code, plan_fetch(plan, instance.pool)
    if code:
        volumes.append({"name": "code", "emptyDir": {}})
        # A volume's top folder is root's, and git distrusts a repository that its user does not own.
        mounts.append(filled(name="code", mountPath=CODE_DIR, subPath=fetch and "code"))
    if fetch:
        source, place = _source(plan, instance.pool, fetch)
        volumes.append(source)
        preparers.append(_fetcher(plan, instance, fetch, source["name"], place))
    preparers += folders.folder_containers(plan, instance)
    if plan.tools:
        volumes.append({"name": tools.VOLUME, "emptyDir": {}})
        mounts.append({"name": tools.VOLUME, "mountPath": tools.BUNDLES, "readOnly": True})
        preparers.append(tools.tools_container(plan, instance))
    container = filled(workingDir=code and CODE_DIR, volumeMounts=mounts)
    return {"spec": filled(volumes=volumes, initContainers=preparers, containers=[container])}


def _source(plan: Plan, pool: str, fetch: Fetch) -> tuple[Manifest, dict[str, str]]:
    """Return the volume that the fetch reads, and the variables that point into it."""
    code = plan.spec.task_in(pool).code
    if code and code.source == "volume":
        # The code's folder is no subPath, which the kubelet would create if it is missing.
        volume = storage_to_volume(plan.resolved.pools[pool], code.storage)
        return volume, {"CODE_FROM": f"{SOURCE}/{code.path}"}
    if fetch.script == UNPACK_UPLOAD:
        secret = {"secretName": object_name(plan, pool) + SECRET_SUFFIX}
        return {"name": "upload", "secret": secret}, {"CODE_FROM": f"{SOURCE}/{ARCHIVE}"}
    if fetch.script == AWAIT_UPLOAD:
        return {"name": "upload", "emptyDir": {}}, {
            "CODE_FROM": f"{SOURCE}/{ARCHIVE}",
            INBOX_VARIABLE: SOURCE,
        }
    commit = {"path": "commit", "fieldRef": {"fieldPath": annotation_path(labels.COMMIT)}}
    variables = {"CODE_COMMIT_FILE": f"{SOURCE}/commit", "PYTHONPATH": "/opt/trainshed/lib"}
    return {"name": "commit", "downwardAPI": {"items": [commit]}}, variables


def _fetcher(
    plan: Plan, instance: InstancePlan, fetch: Fetch, source: str, place: dict[str, str]
) -> Manifest:
    results = {"CODE_FOLDER": f"{FETCHED}/code", "CODE_RESULT_FILE": "/dev/termination-log"}
    secret = object_name(plan, instance.pool) + SECRET_SUFFIX
    env = variables_to_env({**fetch.env, **place, **results}, {})
    for name in fetch.secrets:
        env.append({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}})
    mount = filled(name=source, mountPath=SOURCE, readOnly=fetch.script != AWAIT_UPLOAD)
    code = plan.spec.task_in(instance.pool).code
    if code and code.source == "volume":
        mount = mount_of_storage(plan.resolved.pools[instance.pool], code.storage, SOURCE, read_only=True)
    mounts = [{"name": "code", "mountPath": FETCHED}, mount]
    argv = ["/bin/sh", "-c", fetch.script] if fetch.script else ["python3", *FETCHER, FETCHER_IN_TOOLS_IMAGE]
    return tools.init_container(plan, instance, CONTAINER, argv, mounts, env=env)
