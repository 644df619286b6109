"""A watcher's restart and a takeover, with 2,000 running jobs: python -m benchmarks.failover [JOBS]

At each fault, a pod of the lost watcher's ends. Afterwards, every log is compared with what its pod printed.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import psycopg

from benchmarks.consoles import running_console
from benchmarks.report import figure
from benchmarks.running_jobs import add_running_jobs, pod_of
from benchmarks.simulated_nodes import LINE_SECONDS, SimulatedNodes, line_of
from jobs.logs.store import Log
from jobs.watcher.shards import shard_of
from tests.harness.cluster import Cluster
from tests.harness.console import Console
from tests.harness.waiting import eventually

JOBS = int(sys.argv[1]) if sys.argv[1:] else 2000
TARGET_SECONDS = 5
HELD = "SELECT name FROM jobs_watcherlease WHERE name LIKE 'shard %%' AND (lease_holder = 'up') = %s"


def shards(console: Console, of_first: bool) -> set[str]:
    with psycopg.connect(console.env["DATABASE_URL"]) as database:
        return {name for (name,) in database.execute(HELD + " AND lease_holder != ''", [of_first])}


def behind(
    work: str, console: Console, nodes: SimulatedNodes, job_ids: list[str], lost: set[str], fault: Callable
) -> bool:
    affected = [each for each in job_ids if shard_of(each) in lost]
    job_ids.remove(ending := affected.pop())
    opened, started = nodes.logs_opened, time.perf_counter()
    fault()
    nodes.end(pod_of([nodes], ending)[1])
    seconds: dict[str, float] = {}
    while len(seconds) < 2:
        if console.job(ending)["state"] == "succeeded":
            seconds.setdefault("the job's end is known", time.perf_counter() - started)
        if nodes.logs_opened - opened >= len(affected):
            seconds.setdefault(f"all {len(affected):,} logs flow", time.perf_counter() - started)
        assert time.perf_counter() - started < 300
        time.sleep(0.2)
    target = f"{TARGET_SECONDS} s"
    results = [
        figure(f"{work}: until {what}", f"{taken:.1f} s", target, taken <= TARGET_SECONDS)
        for what, taken in seconds.items()
    ]
    return all(results)


def is_whole(console: Console, job_id: str, steps: int) -> bool:
    texts = [line.text.decode() for line in Log(console.data_dir / "logs" / job_id / "1").lines()]
    return len(texts) >= steps and texts == [line_of(step) for step in range(len(texts))]


def main() -> bool:
    with (
        closing(Cluster("b")) as cluster,
        SimulatedNodes(cluster, JOBS // 8 + 2) as nodes,
        running_console() as console,
    ):
        job_ids = add_running_jobs(console, [nodes], JOBS)

        def settle(each: int) -> None:
            eventually(lambda: len(shards(console, of_first=True)) == each)
            time.sleep(LINE_SECONDS)
            eventually(lambda: nodes.log_streams == nodes.usage_streams == len(job_ids), timeout=300)

        results = [
            behind("Restart", console, nodes, job_ids, shards(console, True), console.part("watcher").kill)
        ]
        for work, fault in (("One of two frozen", signal.SIGSTOP), ("One of two killed", signal.SIGKILL)):
            if fault == signal.SIGSTOP:
                second = subprocess.Popen([*console.program, "serve", "watcher"], env=console.env)
            settle(32)
            strike = partial(os.kill, second.pid, fault)
            results.append(behind(work, console, nodes, job_ids, shards(console, False), strike))
            time.sleep(LINE_SECONDS)
            second.send_signal(signal.SIGCONT)

        printed = {pod.split("-")[1]: nodes.lines_printed(pod) for pod in nodes.running}
        time.sleep(TARGET_SECONDS)
        whole = sum(is_whole(console, job_id, printed[job_id]) for job_id in job_ids)
        work = "Logs with each line exactly once"
        return figure(work, f"{whole:,} of {len(job_ids):,}", "all", whole == len(job_ids)) and all(results)


if __name__ == "__main__":
    sys.exit(not main())
