"""Submit to first log line, against kubectl alone.

Both run the same image and command in the same namespace, in turns, each starting on an empty
namespace. kubectl creates a bare pod and asks for its log without pause until it gets a line.
"""

import statistics
import subprocess
import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console
from benchmarks.report import figure, spread
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually

ROUNDS = 11
TARGET, TARGET_FOR_TWO = 1.5, 1.3
IMAGE = "lab/busybox:1"
COMMAND = "echo first line; sleep 600"


def with_kubectl(cluster: Cluster) -> float:
    started = time.perf_counter()
    cluster.kubectl("run", "bare", f"--image={IMAGE}", "--restart=Never", "--", "sh", "-c", COMMAND)

    def first_line() -> bytes:
        argv = cluster.kubectl_argv("logs", "--follow", "bare")
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as kubectl:
            assert kubectl.stdout
            line = kubectl.stdout.readline()
            kubectl.kill()
        return line

    assert eventually(first_line, interval=0) == b"first line\n"
    seconds = time.perf_counter() - started
    cluster.kubectl("delete", "pod", "bare", "--now")
    return seconds


def with_trainshed(console: Console, cluster: Cluster, instances: int) -> float:
    size = {"cpu": "10m", "memory": "32Mi"}
    task = {"pool": cluster.namespace, "image": IMAGE, "command": COMMAND, "resources": size}
    started = time.perf_counter()
    job_id = console.submit({"name": "bench", "kind": "pytorch", "tasks": [task | {"instances": instances}]})
    assert eventually(lambda: console.logs(job_id, wait=20), interval=0).startswith("first line\n")
    seconds = time.perf_counter() - started
    console.post(f"jobs/{job_id}/stop/")
    eventually(lambda: not cluster.leftovers())
    return seconds


def main() -> bool:
    with (
        closing(Cluster("a")) as cluster,
        running_console() as console,
        registered_pool(console, cluster),
    ):
        rounds = [
            (with_kubectl(cluster), with_trainshed(console, cluster, 1), with_trainshed(console, cluster, 2))
            for _ in range(ROUNDS)
        ]
    bare, one, two = map(list, zip(*rounds, strict=True))
    ratio = statistics.median(one) / statistics.median(bare)
    figure("kubectl alone, one pod", spread(bare))
    figure("Trainshed, one instance", spread(one))
    figure("Trainshed, two instances, which wait for each other", spread(two))
    pair = statistics.median(two) / statistics.median(one)
    results = [
        figure("One instance against kubectl, medians", f"{ratio:.2f} times", f"{TARGET}", ratio <= TARGET),
        figure("Two instances against one", f"{pair:.2f} times", f"{TARGET_FOR_TWO}", pair <= TARGET_FOR_TWO),
    ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
