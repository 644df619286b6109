"""The load that two watchers carry, against one: python -m benchmarks.watchers

Sixteen jobs of 64 instances print as fast as they are read. Each watcher's collector is a process, and the
processes share the jobs by their leases. The server of `log_ingest` sends each stream in one piece here, so
that it leaves them both cores.
"""

import multiprocessing
import statistics
import sys
import time
from multiprocessing.synchronize import Barrier
from typing import TYPE_CHECKING

import uvloop

from benchmarks.log_ingest import STREAMS, collect, make_pods, set_up, start_server
from benchmarks.report import figure

if TYPE_CHECKING:  # Django is set up later.
    from pools.models import Pool

JOBS, LINES = 16, 2000
ROUNDS = 5
TARGET = 1.8
forking = multiprocessing.get_context("fork")


def watch(count: int, pool: "Pool", pods: list[dict], together: Barrier) -> None:
    from jobs.watcher.leases import Leases
    from jobs.watcher.shards import SHARDS

    leases = Leases()
    for _round in range(3):
        leases.note(leases.share(()), float("inf"))
        together.wait()
    assert len(leases.held & set(SHARDS)) == len(SHARDS) // count
    uvloop.run(collect(leases, pool, pods, LINES))
    together.wait()
    leases.release()


def lines_a_second(count: int, pool: "Pool") -> float:
    from django.db import connection

    from jobs.planning.plan import new_job_id
    from jobs.watcher.shards import SHARDS, shard_of

    # As many in each half of the shards, as there would be among thousands of jobs.
    ids, half = [new_job_id() for _ in range(20 * JOBS)], set(sorted(SHARDS)[: len(SHARDS) // 2])
    ids.sort(key=lambda each: shard_of(each) in half)
    pods = [pod for each in ids[: JOBS // 2] + ids[-JOBS // 2 :] for pod in make_pods(STREAMS // JOBS, each)]
    connection.close()
    together = forking.Barrier(count + 1)
    watchers = [forking.Process(target=watch, args=(count, pool, pods, together)) for _ in range(count)]
    for each in watchers:
        each.start()
    for _round in range(3):
        together.wait(60)
    started = time.perf_counter()
    together.wait(300)
    rate = STREAMS * LINES / (time.perf_counter() - started)
    for each in watchers:
        each.join()
    figure(f"{count} of them", f"{rate:,.0f} lines/s")
    return rate


def main() -> bool:
    pool = set_up(start_server(LINES, LINES))
    ratio = statistics.median(lines_a_second(2, pool) / lines_a_second(1, pool) for _ in range(ROUNDS))
    return figure("Two against one, median", f"{ratio:.2f} times", f"{TARGET}", ratio >= TARGET)


if __name__ == "__main__":
    sys.exit(not main())
