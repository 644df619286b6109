"""A job with 2,000 instances on simulated nodes: python -m benchmarks.large_job [COUNT]

Its start and its removal are compared with creating and deleting the same pods directly.
"""

import json
import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console, seconds_to_get, wait_for_release
from benchmarks.report import delays, figure, p95
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.cluster import Cluster
from tests.harness.waiting import eventually

INSTANCES = int(sys.argv[1]) if sys.argv[1:] else 2000
ROUNDS = 60
TARGET_MS, TARGET_RATIO = 200, 1.2
TASK = {
    "pool": "simulated",
    "instances": INSTANCES,
    "image": "lab/busybox:1",
    "command": "torchrun train.py",
    "resources": {"cpu": "8", "memory": "64Gi", "accelerators": 1},
}
SPEC = {"name": "large", "kind": "pytorch", "tasks": [TASK]}


def directly(nodes: SimulatedNodes, pods: list[dict]) -> tuple[float, float]:
    """Return the seconds until such pods all run, and then until they are gone."""
    copies = [
        {"metadata": {"name": f"copy-{rank}"}, "spec": pod["spec"] | {"nodeName": None}}
        for rank, pod in enumerate(pods)
    ]
    started = time.perf_counter()
    nodes.create(copies)
    eventually(lambda: len(nodes.running) == len(pods), timeout=900)
    running = time.perf_counter()
    path = f"/api/v1/namespaces/{nodes.cluster.namespace}/pods"
    nodes.cluster.kubectl("delete", "--raw", f"{path}?gracePeriodSeconds=1")
    eventually(lambda: not json.loads(nodes.cluster.kubectl("get", "--raw", f"{path}?limit=1"))["items"])
    return running - started, time.perf_counter() - running


def main() -> bool:
    with (
        closing(Cluster("b")) as cluster,
        SimulatedNodes(cluster, INSTANCES // 8 + 1) as nodes,
        running_console() as console,
    ):
        nodes.offer_to(console, "simulated")
        started = time.perf_counter()
        job_id = console.submit(SPEC)
        eventually(lambda: nodes.log_streams == INSTANCES, timeout=900)
        console.wait(job_id, "running")
        ours = [time.perf_counter() - started]
        pods = cluster.list("pods")

        client, results = console.session(), []
        views = {
            "The page": f"/jobs/{job_id}/",
            "The page, with its last instances": f"/jobs/{job_id}/?page={INSTANCES}",
            "The log lines that it fetches": f"/api/v1/jobs/{job_id}/logs/lines/",
        }
        for work, path in views.items():
            seconds = [seconds_to_get(client, path) for _ in range(ROUNDS)]
            holds = p95(seconds) < TARGET_MS
            results.append(figure(f"{work}, p95", delays(seconds), f"{TARGET_MS} ms", holds))

        started = time.perf_counter()
        console.post(f"jobs/{job_id}/stop/")
        wait_for_release(console, job_id)
        ours.append(time.perf_counter() - started)
        console.stop()
        for work, own, least in zip(
            ("All running", "Nothing left"), ours, directly(nodes, pods), strict=True
        ):
            measured = f"{own:.0f} s against {least:.0f}: {own / least:.2f} times"
            results.append(figure(work, measured, f"{TARGET_RATIO}", own / least <= TARGET_RATIO))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
