"""The rate at which the API takes jobs, each checked by the cluster in a dry run.

First, one job holds the workspace's whole quota, so the others queue, and admission considers each of them.
Then all jobs start, on simulated nodes and the same cores.
"""

import sys
import time
from contextlib import closing

from benchmarks.consoles import CLIENTS, count_jobs, running_console, submit_many
from benchmarks.report import figure
from benchmarks.running_jobs import spec_for
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.cluster import Cluster
from tests.harness.waiting import eventually

JOBS = 1000
STARTING_JOBS = 500
TARGET_RATE, TARGET_WHILE_STARTING = 60, 25


def into_the_queue() -> bool:
    with closing(Cluster("a")) as cluster, running_console() as console:
        console.post("pools/", {"name": "gpu", "profile": "nvidia", "kubeconfig": cluster.kubeconfig})
        console.api.patch("pools/gpu/grants/default/", json={"card_quota": 1}).raise_for_status()
        task = {"pool": "gpu", "image": "lab/busybox:1", "command": "sleep 3600"}
        spec = {"name": "sweep", "kind": "pytorch", "tasks": [task | {"resources": {"accelerators": 1}}]}
        console.wait(console.submit(spec), "running")
        _job_ids, rate = submit_many(console, [spec], JOBS)
        assert count_jobs(console, "queued") == JOBS
    work = f"{JOBS:,} jobs from {CLIENTS} clients, into the queue"
    return figure(work, f"{rate:.1f} a second", f"{TARGET_RATE}", rate >= TARGET_RATE)


def while_they_start() -> bool:
    with (
        closing(Cluster("b")) as cluster,
        SimulatedNodes(cluster, STARTING_JOBS // 8 + 2) as nodes,
        running_console() as console,
    ):
        nodes.offer_to(console, cluster.namespace)
        started = time.perf_counter()
        _job_ids, rate = submit_many(console, [spec_for(nodes)], STARTING_JOBS)
        eventually(lambda: nodes.log_streams == STARTING_JOBS, timeout=600)
        figure("Jobs that start", f"{STARTING_JOBS / (time.perf_counter() - started):.1f} a second")
    work = f"{STARTING_JOBS:,} jobs from {CLIENTS} clients, while they start"
    return figure(work, f"{rate:.1f} a second", f"{TARGET_WHILE_STARTING}", rate >= TARGET_WHILE_STARTING)


def main() -> bool:
    return all([into_the_queue(), while_they_start()])


if __name__ == "__main__":
    sys.exit(not main())
