"""The job list with 10,000 and with 100,000 jobs.

Two consoles are asked in turns, so that both meet the same noise. Each request is for the whole page.
"""

import statistics
import sys
from contextlib import closing

from benchmarks.consoles import running_console, seconds_to_get
from benchmarks.history import PASSWORD, POOLS, WORKSPACES, add_history
from benchmarks.report import delays, figure, p95
from tests.harness.cluster import Cluster
from tests.harness.console import Console

FEW, MANY = 10_000, 100_000
WARM_UPS, ROUNDS = 2, 20
TARGET_MS, TARGET_RATIO = 100, 1.5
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


def compare(small: Console, large: Console, who: str, password: str | None) -> bool:
    clients = [console.session(who, password) for console in (small, large)]
    times: list[dict[str, list[float]]] = [{query: [] for query in FILTERS} for _ in clients]
    for _ in range(WARM_UPS + ROUNDS):
        for query in FILTERS:
            for client, taken in zip(clients, times, strict=True):
                taken[query].append(seconds_to_get(client, f"/jobs/?{query}"))
    few, many = ([each for query in FILTERS for each in taken[query][WARM_UPS:]] for taken in times)
    medians = {query: 1000 * statistics.median(times[1][query]) for query in FILTERS}
    slowest, ratio = max(FILTERS, key=medians.__getitem__), p95(many) / p95(few)
    figure(f"{who}: {FEW:,} jobs, p95", delays(few))
    results = [
        figure(f"{who}: {MANY:,} jobs, p95", delays(many), f"{TARGET_MS} ms", p95(many) < TARGET_MS),
        figure(f"{who}: against {FEW:,}", f"{ratio:.2f} times", f"{TARGET_RATIO}", ratio <= TARGET_RATIO),
    ]
    figure(f"{who}: the slowest filter's median", f"{medians[slowest]:.0f} ms, for ?{slowest}")
    return all(results)


def main() -> bool:
    with closing(Cluster("b")) as cluster, running_console() as small, running_console() as large:
        add_history(small, cluster, FEW)
        add_history(large, cluster, MANY)
        return all([compare(small, large, "admin", None), compare(small, large, "user-0", PASSWORD)])


if __name__ == "__main__":
    sys.exit(not main())
