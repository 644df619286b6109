"""Installs the operators, schedulers and network plugins that lie in the folder LAB_ADD_ONS.

Each is a folder CLUSTER/NAME, with its manifests (*.yaml) and, in image/, the files of the image lab/NAME:1.
"""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

from lab import images
from lab.layout import CLUSTERS, NODES, Cluster
from lab.shell import run, wait_for

WORKLOADS = "deployments,daemonsets"


def install(folder: Path) -> None:
    if not folder.is_dir():
        raise SystemExit(f"lab: LAB_ADD_ONS is {folder}, which is not a folder")
    for cluster in CLUSTERS:
        for add_on in sorted((folder / cluster.name).glob("*/")):
            _install(cluster, add_on)
    for cluster in CLUSTERS:
        wait_for(f"the add-ons of cluster {cluster.name}", partial(_all_ready, cluster))


def _install(cluster: Cluster, add_on: Path) -> None:
    print(f"lab: installing {add_on.name} in cluster {cluster.name}", flush=True)
    if (add_on / "image").is_dir():
        layer = f"add-on.{add_on.name}"
        images.pack_layer(layer, add_on / "image")
        for node in (each for each in NODES if each.cluster == cluster):
            images.load(node, add_on.name, ["hpc", layer])
    for manifest in sorted(add_on.glob("*.yaml")):
        # Client-side, the largest definitions would not fit into an annotation.
        apply = ["apply", "--server-side", "--force-conflicts", "--filename", manifest]
        run("kubectl", "--kubeconfig", cluster.kubeconfig, *apply, stdout=subprocess.DEVNULL)


def _all_ready(cluster: Cluster) -> bool:
    argv = ["kubectl", f"--kubeconfig={cluster.kubeconfig}", "get", WORKLOADS, "--all-namespaces", "-o=json"]
    for workload in json.loads(subprocess.check_output(argv))["items"]:
        status = workload["status"]
        wanted = workload["spec"].get("replicas", status.get("desiredNumberScheduled"))
        if (
            not status.get("observedGeneration")
            or status.get("readyReplicas", status.get("numberReady")) != wanted
        ):
            return False
    return True


if __name__ == "__main__":
    install(Path(os.environ["LAB_ADD_ONS"]))
