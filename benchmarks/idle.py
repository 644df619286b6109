"""What a console costs while nothing happens: its own processes, its Redis, and its PostgreSQL backends."""

import sys
import time
from contextlib import closing

import psutil
import psycopg

from benchmarks.consoles import running_console
from benchmarks.history import POOLS, add_history
from benchmarks.report import figure
from tests.harness.cluster import Cluster
from tests.harness.console import Console

JOBS = 100_000
SETTLING_SECONDS, SECONDS = 20, 60
TARGET_PERCENT = 2
BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"


def cpu_seconds(console: Console) -> dict[int, float]:
    """Return the CPU time of each of the console's processes."""
    launcher = psutil.Process(console.process.pid)
    with psycopg.connect(console.env["DATABASE_URL"]) as database:
        backends = [psutil.Process(pid) for (pid,) in database.execute(BACKENDS)]
    return {each.pid: sum(each.cpu_times()[:2]) for each in (launcher, *launcher.children(), *backends)}


def main() -> bool:
    with closing(Cluster("b")) as cluster, running_console() as console:
        add_history(console, cluster, JOBS)
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(console)
        time.sleep(SECONDS)
        percent = 100 * sum(now - before.get(pid, 0) for pid, now in cpu_seconds(console).items()) / SECONDS
    work = f"With {JOBS:,} past jobs and {POOLS + 1} Kubernetes pools"
    return figure(work, f"{percent:.1f}% of a core", f"{TARGET_PERCENT}%", percent < TARGET_PERCENT)


if __name__ == "__main__":
    sys.exit(not main())
