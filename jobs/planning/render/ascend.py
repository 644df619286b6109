"""What Ascend's software expects of a job: a super pod's size, and HCCL's rank table."""

import orjson
from pydantic import BaseModel, ValidationError

from jobs.planning.plan import Plan
from jobs.planning.render.objects import Manifest, manifest, object_name

RANK_TABLE_FOLDER = "/user/serverid/devindex/config"
RANK_TABLE, SUFFIX = "hccl.json", "-ranks"


class NpuDevice(BaseModel):
    device_id: str
    device_ip: str = ""
    super_device_id: str | None = None


class NpuServer(BaseModel):
    """A pod's NPUs, as the device plugin writes them into an annotation."""

    server_id: str
    devices: list[NpuDevice]


def group_annotations(plan: Plan, pool_name: str) -> dict[str, str]:
    """Return the annotations that the scheduler reads from a PodGroup, or an AscendJob passes on to it."""
    annotations = plan.resolved.pools[pool_name].profile.annotations
    npus = sum(each.size.accelerators for each in plan.instances_in(pool_name))
    return ({"sp-block": str(npus)} if npus and _in_super_pod(plan, pool_name) else {}) | annotations


def rank_table_objects(plan: Plan, pool: str) -> list[Manifest]:
    data = {RANK_TABLE: '{"status":"initializing"}'}
    return [manifest(plan, pool, "v1", "ConfigMap", SUFFIX, data=data)] if plan.has_rank_table else []


def rank_table_patch(plan: Plan, pool: str) -> Manifest:
    if not plan.has_rank_table:
        return {}
    # Under the name "ranktable", the Ascend operator would take the volume for its own.
    volume = {"name": "trainshed-ranks", "configMap": {"name": object_name(plan, pool) + SUFFIX}}
    mount = {"name": volume["name"], "mountPath": RANK_TABLE_FOLDER}
    return {"spec": {"volumes": [volume], "containers": [{"volumeMounts": [mount]}]}}


def rank_table(plan: Plan, annotations: dict[str, str], addresses: dict[str, str]) -> str:
    """Return hccl.json. The device plugin's annotations and the pods' addresses are by instance name."""
    servers: dict[str, Manifest] = {}
    super_pods: dict[str, dict[str, None]] = {}
    rank = 0
    for instance in (each for each in plan.instances if each.size.accelerators):
        try:
            given = NpuServer.model_validate_json(annotations.get(instance.name, ""))
        except ValidationError:
            reason = f"The device plugin has not said which NPUs {instance.name} has."
            return orjson.dumps({"status": "unknown", "reason": reason}).decode()
        server = {"server_id": given.server_id, "container_ip": addresses[instance.name], "device": []}
        devices = servers.setdefault(given.server_id, server)["device"]
        for device in given.devices:
            devices.append(device.model_dump(exclude_none=True) | {"rank_id": str(rank)})
            rank += 1
        if _in_super_pod(plan, instance.pool):
            super_pods.setdefault(instance.pool, {})[given.server_id] = None
    table: Manifest = {
        "status": "completed",
        "version": "1.2" if super_pods else "1.0",
        "server_count": str(len(servers)),
        "server_list": list(servers.values()),
    }
    if super_pods:
        table["super_pod_list"] = [
            {"super_pod_id": str(number), "server_list": [{"server_id": each} for each in members]}
            for number, members in enumerate(super_pods.values())
        ]
    return orjson.dumps(table).decode()


def _in_super_pod(plan: Plan, pool_name: str) -> bool:
    selector = plan.resolved.pools[pool_name].selector(accelerators=1)
    return selector.get("accelerator-type", "").endswith("super-pod")
