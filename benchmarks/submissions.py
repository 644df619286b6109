"""The rate at which the API takes jobs, each checked by the cluster in a dry run.

One job holds the workspace's whole quota, so the others queue, and admission considers each of them.
`many_jobs` gives the rate when they all start on the same cores.
"""

import sys
from contextlib import closing

from benchmarks.consoles import CLIENTS, count_jobs, running_console, submit_many
from benchmarks.report import figure
from tests.harness.cluster import Cluster

JOBS = 1000
TARGET_RATE = 20


def main() -> bool:
    with closing(Cluster("a")) as cluster, running_console() as console:
        console.post("pools/", {"name": "gpu", "profile": "nvidia", "kubeconfig": cluster.kubeconfig})
        console.api.patch("pools/gpu/grants/default/", json={"card_quota": 1}).raise_for_status()
        task = {"pool": "gpu", "image": "lab/busybox:1", "command": "sleep 3600"}
        spec = {"name": "sweep", "kind": "pytorch", "tasks": [task | {"resources": {"accelerators": 1}}]}
        console.wait(console.submit(spec), "running")
        _job_ids, rate = submit_many(console, spec, JOBS)
        assert count_jobs(console, "queued") == JOBS
    work = f"{JOBS:,} jobs from {CLIENTS} clients, into the queue"
    return figure(work, f"{rate:.1f} a second", f"{TARGET_RATE}", rate >= TARGET_RATE)


if __name__ == "__main__":
    sys.exit(not main())
