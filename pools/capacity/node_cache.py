"""Turns a cluster's Node and Pod objects into rows of the Node table, by the scheduler's rules."""

from dataclasses import dataclass
from typing import Any

from pools import labels
from pools.capacity import amounts
from pools.capacity.amounts import PODS, Amounts
from pools.capacity.node import OurPod

UNFINISHED_PODS = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
SYSTEM_OWNERS = {"DaemonSet", "Node"}
NodeRow = dict[str, Any]
USE: NodeRow = {"ours": [], "foreign_requests": {}}  # What changes with each pod, as on an idle node.


@dataclass(frozen=True, slots=True)
class PodUsage:
    node: str
    requests: Amounts
    system: bool
    our_pod: OurPod | None


class NodeCache:
    """Keeps only the few numbers that matter of each object, so that a large cluster stays small."""

    def __init__(self, installation: str) -> None:
        self._installation = installation
        self._seen: dict[str, dict] = {}
        self._changed: set[str] | None = None  # The nodes whose pods have changed. None: anything may have.

    def apply(self, kind: str, change: str, item: dict | list[dict]) -> bool:
        """Take in one event of a watch on "Node" or "Pod". Returns whether anything changed."""
        if isinstance(item, list):
            self.replace(kind, [self.reduce(kind, each) for each in item])
            return True
        seen, uid = self._seen[kind], item["metadata"]["uid"]
        before = seen.pop(uid, None)
        if change != "DELETED":
            seen[uid] = self.reduce(kind, item)[1]
        if (after := seen.get(uid)) == before:
            return False
        if kind == "Node":
            self._changed = None
        elif self._changed is not None:
            self._changed.update(usage.node for usage in (before, after) if usage)
        return True

    def reduce(self, kind: str, item: dict) -> tuple[str, Any]:
        return item["metadata"]["uid"], _node(item) if kind == "Node" else self._usage_of(item)

    def replace(self, kind: str, reduced: list[tuple[str, Any]]) -> None:
        self._seen[kind], self._changed = dict(reduced), None

    def nodes(self, names: set[str] | None = None) -> list[NodeRow] | None:
        """Return the rows, of all or of the named, or None until both nodes and pods have been listed."""
        if len(self._seen) < 2:
            return None
        nodes = [node for node in self._seen["Node"].values() if names is None or node["name"] in names]
        pods: dict[str, list[PodUsage]] = {node["name"]: [] for node in nodes}
        for usage in self._seen["Pod"].values():
            if usage.node in pods:
                pods[usage.node].append(usage)
        return [node | _requests_of(pods[node["name"]]) for node in nodes]

    def take_changed(self) -> set[str] | None:
        """Return the nodes whose pods have changed since the last call, or None if more than pods has."""
        changed, self._changed = self._changed, set()
        return changed

    def _usage_of(self, pod: dict) -> PodUsage:
        metadata, requests = pod["metadata"], _requested(pod["spec"])
        owners = {owner["kind"] for owner in metadata.get("ownerReferences", [])}
        system = bool(owners & SYSTEM_OWNERS) or metadata["namespace"] == "kube-system"
        our_pod = self._our_pod(metadata.get("labels", {}), requests)
        return PodUsage(pod["spec"]["nodeName"], requests, system, our_pod)

    def _our_pod(self, marks: dict[str, str], requests: Amounts) -> OurPod | None:
        attempt = marks.get(labels.ATTEMPT, "")
        if marks.get(labels.INSTALLATION) != self._installation or not attempt.isdigit():
            return None
        return OurPod(marks.get(labels.JOB, ""), int(attempt), marks.get(labels.POOL, ""), requests)


def _node(node: dict) -> NodeRow:
    metadata, status = node["metadata"], node.get("status", {})
    return {
        "uid": metadata["uid"],
        "name": metadata["name"],
        "labels": metadata.get("labels", {}),
        "taints": node["spec"].get("taints", []),
        "ready": any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", [])),
        "cordoned": bool(node["spec"].get("unschedulable")),
        "runtime": status.get("nodeInfo", {}).get("containerRuntimeVersion", ""),
        "allocatable": amounts.parse(status.get("allocatable", {})),
    }


def _requests_of(pods: list[PodUsage]) -> NodeRow:
    foreign = [usage for usage in pods if not usage.our_pod]
    ours = (list(usage.our_pod) for usage in pods if usage.our_pod)
    return {
        "foreign_requests": amounts.total(usage.requests for usage in foreign),
        "system_requests": amounts.total(usage.requests for usage in foreign if usage.system),
        "ours": sorted(ours, key=lambda our_pod: our_pod[:3]),
    }


def _requested(spec: dict) -> Amounts:
    """Return what the scheduler counts for a pod.

    Init containers run one at a time, beside the sidecars that started before them.
    """
    sidecars: Amounts = {}
    start: Amounts = {}
    for container in spec.get("initContainers", []):
        together = amounts.total([sidecars, _requests(container)])
        start = amounts.largest(start, together)
        if container.get("restartPolicy") == "Always":
            sidecars = together
    running = amounts.total([sidecars, *map(_requests, spec["containers"])])
    peak = amounts.largest(start, running, _requests(spec))
    return amounts.total([peak, amounts.parse(spec.get("overhead", {})), {PODS: 1}])


def _requests(part: dict) -> Amounts:
    return amounts.parse(part.get("resources", {}).get("requests", {}))
