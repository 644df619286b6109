"""A burst of lines from a pod, against `kubectl logs --follow`: python -m benchmarks.log_burst [LINES]

Both follow the same command from its start, in turns. The time runs from the first line received to the
last, and is divided by the lines received, since kubectl stops at the first rotation.
"""

import statistics
import subprocess
import sys
import time
from contextlib import closing

from benchmarks.consoles import running_console
from benchmarks.report import figure
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually

LINES = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
ROUNDS = 3
TARGET = 1.2
IMAGE = "lab/hpc:1"
TEXT = "line %07d of a burst, about as long as the lines of a training log"
COMMAND = f"sleep 3; seq -f '{TEXT.replace('%07d', '%07.0f')}' {LINES}"


def with_kubectl(cluster: Cluster) -> tuple[float, int]:
    cluster.kubectl("run", "bare", f"--image={IMAGE}", "--restart=Never", "--", "sh", "-c", COMMAND)
    eventually(lambda: cluster.get("pod", "bare")["status"]["phase"] != "Pending")
    with subprocess.Popen(
        cluster.kubectl_argv("logs", "--follow", "bare"), stdout=subprocess.PIPE
    ) as kubectl:
        assert kubectl.stdout
        kubectl.stdout.readline()
        started = time.perf_counter()
        lines = 1 + kubectl.stdout.read().count(b"\n")
        seconds = time.perf_counter() - started
    cluster.kubectl("delete", "pod", "bare", "--now")
    return seconds / lines, lines


def with_trainshed(console: Console, cluster: Cluster) -> tuple[float, bool]:
    task = {"pool": cluster.namespace, "image": IMAGE, "command": COMMAND}
    job_id = console.submit({"name": "burst", "kind": "single", "tasks": [task]})
    eventually(lambda: console.logs(job_id, tail=1), interval=0.05)
    started = time.perf_counter()

    def last_line_is_stored() -> bool:
        reply = console.api.get(f"jobs/{job_id}/logs/lines/", params={"limit": 1}).json()
        return reply["lines"][0]["text"].startswith(TEXT % LINES)

    eventually(last_line_is_stored, timeout=600, interval=0.25)
    seconds = time.perf_counter() - started
    exact = console.final_logs(job_id) == "".join(f"{TEXT % number}\n" for number in range(1, LINES + 1))
    eventually(lambda: not cluster.leftovers())
    return seconds / LINES, exact


def main() -> bool:
    with (
        closing(Cluster("a")) as cluster,
        running_console() as console,
        registered_pool(console, cluster),
    ):
        rounds = [(*with_kubectl(cluster), *with_trainshed(console, cluster)) for _ in range(ROUNDS)]
    bare, received, ours, exact = zip(*rounds, strict=True)
    ratio = statistics.median(ours) / statistics.median(bare)
    figure("kubectl, share of the lines received", ", ".join(f"{count / LINES:.0%}" for count in received))
    figure("kubectl, microseconds a line", ", ".join(f"{each * 1e6:.1f}" for each in bare))
    figure("Trainshed, microseconds a line", ", ".join(f"{each * 1e6:.1f}" for each in ours))
    whole = figure(
        f"Each of {LINES:,} lines exactly once", f"{sum(exact)} of {ROUNDS} runs", "all", all(exact)
    )
    return (
        figure("Time a line against kubectl, medians", f"{ratio:.2f} times", f"{TARGET}", ratio <= TARGET)
        and whole
    )


if __name__ == "__main__":
    sys.exit(not main())
