"""Whole pages of the job list, with a million jobs: python -m benchmarks.job_list [JOBS]"""

import statistics
import sys
from contextlib import closing

from benchmarks.consoles import running_console, seconds_to_get
from benchmarks.history import PASSWORD, POOLS, WORKSPACES, add_history
from benchmarks.report import delays, figure, p95
from tests.harness.cluster import Cluster
from tests.harness.console import Console

JOBS = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
WARM_UPS, ROUNDS = 2, 20
TARGET_MS = 50
FILTERS = [
    "",
    "state=failed",
    "state=active",
    "kind=mpi",
    "kind=mindspore",
    "owner=user-20",
    "pool=pool-3",
    f"pool=pool-{POOLS}",
    f"workspace=team-{WORKSPACES}",
    "name=qwen-sft",
    "name=lora-9999",
    "name=no-such-name",
    "state=failed&kind=mpi&pool=pool-3&name=llama",
    "state=failed&before=x000002000",
]


def measure(console: Console, who: str, password: str | None) -> bool:
    client = console.session(who, password)
    times: dict[str, list[float]] = {query: [] for query in FILTERS}
    for _ in range(WARM_UPS + ROUNDS):
        for query in FILTERS:
            times[query].append(seconds_to_get(client, f"/jobs/?{query}"))
    seconds = [each for query in FILTERS for each in times[query][WARM_UPS:]]
    medians = {query: 1000 * statistics.median(times[query]) for query in FILTERS}
    slowest = max(FILTERS, key=medians.__getitem__)
    figure(f"{who}: the slowest filter's median", f"{medians[slowest]:.0f} ms, for ?{slowest}")
    return figure(f"{who}: {JOBS:,} jobs, p95", delays(seconds), f"{TARGET_MS} ms", p95(seconds) < TARGET_MS)


def main() -> bool:
    with closing(Cluster("b")) as cluster, running_console() as console:
        add_history(console, cluster, JOBS, ("jobs_job", "jobs_job_pools"))
        return all([measure(console, "admin", None), measure(console, "user-0", PASSWORD)])


if __name__ == "__main__":
    sys.exit(not main())
