"""The page of a job with 2,000 instances on simulated nodes: python -m benchmarks.large_job [COUNT]"""

import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console, seconds_to_get, wait_for_release
from benchmarks.report import delays, figure, p95
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.cluster import Cluster
from tests.harness.waiting import eventually

INSTANCES = int(sys.argv[1]) if sys.argv[1:] else 2000
ROUNDS = 100
TARGET_MS = 200
TASK = {
    "pool": "simulated",
    "instances": INSTANCES,
    "image": "lab/busybox:1",
    "command": "torchrun train.py",
    "resources": {"cpu": "8", "memory": "64Gi", "accelerators": 1},
}
SPEC = {"name": "large", "kind": "pytorch", "tasks": [TASK]}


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
        figure(f"Submit to all {INSTANCES:,} running", f"{time.perf_counter() - started:.0f} s")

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
        figure("Stop to nothing left", f"{time.perf_counter() - started:.0f} s")
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
