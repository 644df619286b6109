"""From packing changed code to the first line, against a job without code. The pool has no bucket."""

import os
import statistics
import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console
from benchmarks.report import figure, spread
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.files.packing import tar_of, upload

ROUNDS = 7
TARGET = 1.5
FILES = 50
SIZES = {"100 KB of code, in a Secret": 100_000, "1.5 MB of code, sent into the pod": 1_500_000}


def seconds_to_first_line(console: Console, cluster: Cluster, code_bytes: int) -> float:
    files = {f"{number}.py": os.urandom(code_bytes // FILES) for number in range(FILES)}
    task: dict = {
        "pool": cluster.namespace,
        "image": "lab/busybox:1",
        "command": "echo first line; sleep 600",
    }
    started = time.perf_counter()
    if code_bytes:
        task["code"] = {"source": "upload", "upload": upload(console, "code.tar.gz", tar_of(files))}
    job_id = console.submit({"name": "bench", "kind": "pytorch", "tasks": [task]})
    assert eventually(lambda: console.logs(job_id, wait=20), interval=0.01).startswith("first line\n")
    seconds = time.perf_counter() - started
    console.post(f"jobs/{job_id}/stop/")
    eventually(lambda: not cluster.leftovers(), interval=0.5)
    return seconds


def main() -> bool:
    with closing(Cluster("a")) as cluster, running_console() as console, registered_pool(console, cluster):
        sizes = [0, *SIZES.values()]
        rounds = [[seconds_to_first_line(console, cluster, size) for size in sizes] for _ in range(ROUNDS)]
    without, *with_code = map(list, zip(*rounds, strict=True))
    holds = figure("No code", spread(without))
    for work, seconds in zip(SIZES, with_code, strict=True):
        ratio = statistics.median(seconds) / statistics.median(without)
        figure(work, spread(seconds))
        holds &= figure(
            "The same against no code, medians", f"{ratio:.2f} times", f"{TARGET}", ratio <= TARGET
        )
    return holds


if __name__ == "__main__":
    sys.exit(not main())
