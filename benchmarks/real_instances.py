"""128 real instances from submit to running, against kubectl: python -m benchmarks.real_instances [ROUNDS]

kubectl creates as many bare pods, of the same image and size, and watches until all of them run.
The two take turns, each starting on an empty namespace.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console
from benchmarks.report import figure, spread
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually

INSTANCES = 128
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
TARGET = 1.15
IMAGE, COMMAND = "lab/busybox:1", "sleep 3600"
SIZE = {"cpu": "10m", "memory": "32Mi"}


def with_kubectl(cluster: Cluster) -> float:
    container = {"name": "main", "image": IMAGE, "command": ["sh", "-c", COMMAND]}
    spec = {"restartPolicy": "Never", "containers": [container | {"resources": {"requests": SIZE}}]}
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"bare-{rank}"}, "spec": spec}
        for rank in range(INSTANCES)
    ]
    started = time.perf_counter()
    cluster.kubectl(
        "create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    )
    argv = cluster.kubectl_argv("get", "pods", "--watch", "--field-selector=status.phase=Running", "-o=name")
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as watch:
        assert watch.stdout
        running: set[bytes] = set()
        while len(running) < INSTANCES:
            running.add(next(watch.stdout))
        seconds = time.perf_counter() - started
        watch.kill()
    cluster.kubectl("delete", "pods", "--all", "--now", "--wait=false")
    return seconds


def with_trainshed(console: Console, cluster: Cluster) -> float:
    task = {"pool": cluster.namespace, "image": IMAGE, "command": COMMAND, "resources": SIZE}
    started = time.perf_counter()
    job_id = console.submit({"name": "bench", "kind": "pytorch", "tasks": [task | {"instances": INSTANCES}]})
    while not console.api.get("jobs/", params={"state": "running"}).json()["results"]:
        assert time.perf_counter() - started < 900, console.job(job_id)["reason"]
        time.sleep(0.5)
    seconds = time.perf_counter() - started
    console.post(f"jobs/{job_id}/stop/")
    return seconds


def settled(cluster: Cluster, seconds: float) -> float:
    eventually(lambda: not cluster.leftovers(), timeout=900, interval=2)
    time.sleep(5)  # The nodes go on tidying after the pods are gone.
    return seconds


def main() -> bool:
    with (
        closing(Cluster("a")) as cluster,
        running_console() as console,
        registered_pool(console, cluster),
    ):
        rounds = [
            (settled(cluster, with_kubectl(cluster)), settled(cluster, with_trainshed(console, cluster)))
            for _ in range(ROUNDS)
        ]
    bare, ours = map(list, zip(*rounds, strict=True))
    ratio = statistics.median(ours) / statistics.median(bare)
    figure(f"kubectl alone, {INSTANCES} pods", spread(bare))
    figure(f"Trainshed, {INSTANCES} instances", spread(ours))
    return figure("Against kubectl, medians", f"{ratio:.2f} times", f"{TARGET}", ratio <= TARGET)


if __name__ == "__main__":
    sys.exit(not main())
