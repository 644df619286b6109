"""How a task's code and tools reach its pods. Only the init container `code` sees the keys."""

import base64

from jobs.plan import CODE_DIR, InstancePlan, Plan
from jobs.render import labels, tools
from jobs.render.fetching import ARCHIVE, FETCHER, UNPACK_UPLOAD, Fetch, plan_fetch, secret_name
from jobs.render.folders import folder_containers
from jobs.render.objects import Manifest, field_reference, filled, literal, manifest, object_name
from jobs.render.storage import storage_to_volume

SECRET_SUFFIX = "-code"
FETCHED, SOURCE = "/fetched", "/source"


def code_secret(plan: Plan, pool: str, values: dict[str, str] | None, mask: str) -> list[Manifest]:
    """Apart from the job's other Secret, all of which goes to the training container."""
    fetch = plan_fetch(plan, pool)
    if fetch and fetch.script == UNPACK_UPLOAD:
        archive = base64.b64encode(mask.encode()).decode() if values is None else values[secret_name(ARCHIVE)]
        return [manifest(plan, pool, "v1", "Secret", SECRET_SUFFIX, data={ARCHIVE: archive})]
    names = fetch.secrets if fetch else []
    data = {name: mask if values is None else values.get(secret_name(name), "") for name in names}
    return [manifest(plan, pool, "v1", "Secret", SECRET_SUFFIX, stringData=data)] if data else []


def code_patch(plan: Plan, instance: InstancePlan) -> Manifest:
    """What the init containers add to a pod, and where the training container finds their work."""
    volumes: list[Manifest] = []
    mounts: list[Manifest] = []
    preparers: list[Manifest] = []
    code, fetch = plan.spec.task_in(instance.pool).code, plan_fetch(plan, instance.pool)
    if code:
        volumes.append({"name": "code", "emptyDir": {}})
        # A volume's top folder is root's, and git distrusts a repository that its user does not own.
        mounts.append(filled(name="code", mountPath=CODE_DIR, subPath=fetch and "code"))
    if fetch:
        source, place = _source(plan, instance.pool, fetch)
        volumes.append(source)
        preparers.append(_fetcher(plan, instance, fetch, source["name"], place))
    preparers += folder_containers(plan, instance)
    if plan.tools:
        volumes.append({"name": tools.VOLUME, "emptyDir": {}})
        mounts.append({"name": tools.VOLUME, "mountPath": tools.BUNDLES, "readOnly": True})
        preparers.append(tools.tools_container(plan, instance))
    container = filled(workingDir=code and CODE_DIR, volumeMounts=mounts)
    return {"spec": filled(volumes=volumes, initContainers=preparers, containers=[container])}


def _source(plan: Plan, pool: str, fetch: Fetch) -> tuple[Manifest, dict[str, str]]:
    """The volume that the fetch reads, and the variables that point into it."""
    code = plan.spec.task_in(pool).code
    if code and code.source == "volume":
        # Not as a subPath, which the kubelet would create if it is missing.
        volume = storage_to_volume(plan.launch.pools[pool], code.storage)
        return volume, {"CODE_FROM": f"{SOURCE}/{code.path}"}
    if fetch.script == UNPACK_UPLOAD:
        secret = {"secretName": object_name(plan, pool) + SECRET_SUFFIX}
        return {"name": "upload", "secret": secret}, {"CODE_FROM": f"{SOURCE}/{ARCHIVE}"}
    commit = {"path": "commit", "fieldRef": {"fieldPath": f"metadata.annotations['{labels.COMMIT}']"}}
    variables = {"CODE_COMMIT_FILE": f"{SOURCE}/commit", "PYTHONPATH": "/opt/trainshed/lib"}
    return {"name": "commit", "downwardAPI": {"items": [commit]}}, variables


def _fetcher(
    plan: Plan, instance: InstancePlan, fetch: Fetch, source: str, place: dict[str, str]
) -> Manifest:
    plain = fetch.env | place | {"CODE_FOLDER": f"{FETCHED}/code", "CODE_RESULT_FILE": "/dev/termination-log"}
    secret = object_name(plan, instance.pool) + SECRET_SUFFIX
    env = [
        field_reference("KUBERNETES_POD_NAME", "metadata.name"),
        *({"name": name, "value": literal(value)} for name, value in plain.items()),
        *(
            {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}}
            for name in fetch.secrets
        ),
    ]
    mounts = [{"name": "code", "mountPath": FETCHED}, {"name": source, "mountPath": SOURCE, "readOnly": True}]
    argv = ["/bin/sh", "-c", fetch.script] if fetch.script else ["python3", *FETCHER]
    return tools.init_container(plan, instance, "code", argv, env=env, volumeMounts=mounts)
