"""Creating a large sweep, comparing long runs, and the start of the command line."""

import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.consoles import running_console, seconds_to_get
from benchmarks.report import figure, spread
from tests.harness.cluster import Cluster
from tests.harness.console import Console
from tests.harness.waiting import eventually

TRIALS, RUNS, POINTS, ROUNDS = 500, 50, 100_000, 5
PRINT_POINTS = (
    f"""awk 'BEGIN {{ for (n = 1; n <= {POINTS}; n++) print "step=" n " loss=" 1/n + rand()/9 }}'"""
)


def seconds_to_sweep(console: Console) -> float:
    task = {
        "pool": "gpu",
        "image": "lab/busybox:1",
        "command": "sleep 3600",
        "resources": {"accelerators": 1},
    }
    request = {"spec": {"name": "bench", "kind": "pytorch", "tasks": [task]}}
    started = time.perf_counter()
    sweep = console.post("sweeps/", request | {"parameters": {"N": f"1..{TRIALS}"}})
    seconds = time.perf_counter() - started
    assert len(console.api.get(f"jobs/?sweep={sweep['id']}&limit={TRIALS}").json()["results"]) == TRIALS
    console.post(f"sweeps/{sweep['id']}/stop/")
    eventually(lambda: console.api.get(f"sweeps/{sweep['id']}/").json()["finished_at"], 600, 1)
    return seconds


def seconds_to_compare(console: Console) -> list[float]:
    spec = {"name": "bench", "kind": "single", "tasks": [{"pool": "local", "command": PRINT_POINTS}]}
    jobs = [console.wait(console.submit(spec), "succeeded")["id"] for _ in range(RUNS)]
    eventually(lambda: all(console.job(job)["metrics"] for job in jobs), 600, 1)
    route = f"jobs/compare/?job={','.join(jobs)}"
    seconds = [seconds_to_get(console.api, route) for _ in range(ROUNDS)]
    [curve] = console.api.get(route).json()["curves"]
    assert [line["x"][-1] for line in curve["series"]] == [POINTS] * RUNS
    return seconds


def seconds_to_help() -> float:
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("trainshed"), "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> bool:
    helps = [seconds_to_help() for _ in range(11)]
    holds = figure("trainshed --help", spread(helps), "0.3 s", statistics.median(helps) < 0.3)
    with closing(Cluster("a")) as cluster, running_console() as console:
        seconds = seconds_to_compare(console)
        holds &= figure(
            f"{RUNS} runs of {POINTS:,} points compared", spread(seconds), "1 s", max(seconds) < 1
        )
        console.post("pools/", {"name": "gpu", "profile": "nvidia", "kubeconfig": cluster.kubeconfig})
        console.api.patch("pools/gpu/grants/default/", json={"card_quota": 1}).raise_for_status()
        seconds = [seconds_to_sweep(console) for _ in range(3)]
        return holds & figure(f"{TRIALS} trials created", spread(seconds), "5 s", max(seconds) < 5)


if __name__ == "__main__":
    sys.exit(not main())
