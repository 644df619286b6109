"""Finds a namespace's default requests and limits by a dry run, which needs no right to read LimitRanges."""

from pools.capacity import amounts
from pools.kube import ClusterError, KubeClient
from pools.pod_security import RESTRICTED

CONTAINER = {"name": "main", "image": "busybox:stable", "securityContext": RESTRICTED}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"generateName": "trainshed-"},
    "spec": {"containers": [CONTAINER]},
}


def defaults(cluster: KubeClient) -> dict[str, amounts.Amounts] | None:
    """Return the `requests` and `limits` that a container without any gets, or None if unknown."""
    try:
        containers = cluster.create(POD, dry_run=True)["spec"]["containers"]
    except ClusterError:
        return None
    resources = next(each for each in containers if each["name"] == "main").get("resources", {})
    return {part: amounts.parse(resources[part]) for part in ("requests", "limits") if part in resources}
