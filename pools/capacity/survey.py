"""Turns a cluster's Node and Pod objects into a pool's nodes, by the scheduler's rules."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

from kubernetes.utils import parse_quantity

from pools import labels
from pools.capacity.node import Holder, Node
from pools.models import Pool
from pools.sizes import Size, total

UNFINISHED_PODS = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
RESIDENT_OWNERS = {"DaemonSet", "Node"}


@dataclass(frozen=True)
class Tenant:
    node: str
    size: Size
    system: bool
    holder: Holder | None


class Survey:
    """Keeps only the few numbers that matter of each object, so that a large cluster stays small."""

    def __init__(self, pool: Pool, installation: str) -> None:
        self.selector = pool.selector
        self._accelerator = pool.profile.settings.accelerator
        self._tolerations = pool.tolerations
        self._installation = installation
        self._seen: dict[str, dict] = {}

    def apply(self, kind: str, change: str, item: dict | list[dict]) -> bool:
        """Take in one event of a watch on "Node" or "Pod". Returns whether anything changed."""
        reduce = self._node if kind == "Node" else self._tenant
        if isinstance(item, list):
            self._seen[kind] = {each["metadata"]["uid"]: reduce(each) for each in item}
            return True
        seen, uid = self._seen[kind], item["metadata"]["uid"]
        before = seen.pop(uid, None)
        if change != "DELETED":
            seen[uid] = reduce(item)
        return seen.get(uid) != before

    def nodes(self) -> list[Node] | None:
        """None until both kinds have been listed."""
        if len(self._seen) < 2:
            return None
        tenants = defaultdict(list)
        for tenant in self._seen["Pod"].values():
            tenants[tenant.node].append(tenant)
        by_name = sorted(self._seen["Node"].values(), key=lambda node: node.name)
        return [_occupied(node, tenants[node.name]) for node in by_name]

    def _node(self, node: dict) -> Node:
        metadata, status = node["metadata"], node.get("status", {})
        allocatable = status.get("allocatable", {})
        taint = self._untolerated(node["spec"].get("taints", []))
        if not any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", [])):
            obstacle = "not_ready"
        elif node["spec"].get("unschedulable"):
            obstacle = "cordoned"
        else:
            obstacle = "tainted" if taint else ""
        return Node(
            uid=metadata["uid"],
            name=metadata["name"],
            arch=metadata.get("labels", {}).get("kubernetes.io/arch", ""),
            total=self._size(allocatable),
            free_pods=_amount(allocatable.get("pods", "0")),
            obstacle=obstacle,
            taint=taint,
        )

    def _untolerated(self, taints: list[dict]) -> str:
        for taint in taints:
            if taint["effect"] == "PreferNoSchedule":
                continue
            if not any(_tolerates(toleration, taint) for toleration in self._tolerations):
                value = f"={taint['value']}" if taint.get("value") else ""
                return f"{taint['key']}{value}:{taint['effect']}"
        return ""

    def _tenant(self, pod: dict) -> Tenant:
        metadata = pod["metadata"]
        size = self._requested(pod["spec"])
        owners = {owner["kind"] for owner in metadata.get("ownerReferences", [])}
        system = bool(owners & RESIDENT_OWNERS) or metadata["namespace"] == "kube-system"
        return Tenant(pod["spec"]["nodeName"], size, system, self._holder(metadata.get("labels", {}), size))

    def _holder(self, marks: dict[str, str], size: Size) -> Holder | None:
        attempt, rank = marks.get(labels.ATTEMPT, ""), marks.get(labels.RANK, "")
        if marks.get(labels.INSTALLATION) != self._installation or not attempt.isdigit():
            return None
        known_rank = int(rank) if rank.isdigit() else -1  # An operator's pods share one template.
        return Holder(marks.get(labels.JOB, ""), int(attempt), marks.get(labels.POOL, ""), known_rank, size)

    def _requested(self, spec: dict) -> Size:
        """Init containers run one at a time, beside the sidecars that started before them."""
        sidecars = start = Size()
        for container in spec.get("initContainers", []):
            size = self._size(_requests(container))
            start = _larger(start, sidecars + size)
            if container.get("restartPolicy") == "Always":
                sidecars += size
        running = sidecars + total(self._size(_requests(container)) for container in spec["containers"])
        return _larger(start, running, self._size(_requests(spec))) + self._size(spec.get("overhead", {}))

    def _size(self, amounts: dict[str, str]) -> Size:
        return Size(
            cpu=_amount(amounts.get("cpu", "0"), 1000),
            memory=_amount(amounts.get("memory", "0")),
            accelerators=_amount(amounts.get(self._accelerator, "0")),
            storage=_amount(amounts.get("ephemeral-storage", "0")),
        )


def _occupied(node: Node, tenants: list[Tenant]) -> Node:
    holders = (tenant.holder for tenant in tenants if tenant.holder)
    return replace(
        node,
        foreign=total(tenant.size for tenant in tenants if not tenant.holder),
        system=total(tenant.size for tenant in tenants if tenant.system and not tenant.holder),
        free_pods=max(0, node.free_pods - len(tenants)),
        ours=sorted(holders, key=lambda holder: (holder.job_id, holder.attempt, holder.rank)),
    )


def _tolerates(toleration: dict, taint: dict) -> bool:
    if toleration.get("effect", "") not in ("", taint["effect"]):
        return False
    if toleration.get("key", "") not in ("", taint["key"]):
        return False
    return toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")


def _requests(part: dict) -> dict[str, str]:
    return part.get("resources", {}).get("requests", {})


def _larger(*sizes: Size) -> Size:
    return Size(*map(max, *(size.amounts for size in sizes)))


@lru_cache(maxsize=4096)
def _amount(quantity: str, scale: int = 1) -> int:
    return math.ceil(parse_quantity(quantity) * scale)
