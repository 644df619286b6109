"""The operators and schedulers that Trainshed can use where a cluster has them."""

from pools.kube import KubeClient, Refused

# Name to the API version and the resource that show it is installed.
ADD_ONS = {
    "pytorchjob": ("kubeflow.org/v1", "pytorchjobs"),
    "ascendjob": ("mindxdl.gitee.com/v1", "ascendjobs"),
    "volcano": ("scheduling.volcano.sh/v1beta1", "podgroups"),
    "kueue": ("kueue.x-k8s.io", "localqueues"),
}


def api_group(name: str) -> str:
    return ADD_ONS[name][0].partition("/")[0]


def discover(cluster: KubeClient) -> dict[str, str]:
    """Return the add-ons that the cluster serves, each with its API version."""
    groups = cluster.request("GET", "/apis").get("groups", [])
    served = [version["groupVersion"] for group in groups for version in group["versions"]]
    found = {}
    for name, (wanted, resource) in ADD_ONS.items():
        version = next((each for each in served if wanted in (each, each.partition("/")[0])), None)
        if version and resource in _resources(cluster, version):
            found[name] = version
    if "volcano" in found and not _volcano_has_run(cluster):
        del found["volcano"]
    return found


def _volcano_has_run(cluster: KubeClient) -> bool:
    """Look for the queue that its scheduler makes. The Ascend operator needs the definitions even without."""
    try:
        return cluster.get(ADD_ONS["volcano"][0], "Queue", "default") is not None
    except Refused:
        return True


def _resources(cluster: KubeClient, version: str) -> set[str]:
    try:
        return {resource["name"] for resource in cluster.request("GET", f"/apis/{version}")["resources"]}
    except Refused:
        return set()
