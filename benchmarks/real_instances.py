"""128 real instances from submit to running, against kubectl: python -m benchmarks.real_instances [ROUNDS]

kubectl creates the job's exported manifests, and watches until every pod runs. To show what those manifests
cost the nodes, it also creates as many bare pods. The three take turns, in a changing order.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing

import yaml

from benchmarks.consoles import running_console
from benchmarks.report import figure, spread
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually

INSTANCES = 128
ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
TARGET, BARE_TARGET = 1.15, 1.2
IMAGE, COMMAND = "lab/busybox:1", "sleep 3600"
SIZE = {"cpu": "10m", "memory": "32Mi"}


def bare_pods() -> list[dict]:
    container = {"name": "main", "image": IMAGE, "command": ["sh", "-c", COMMAND]}
    spec = {"restartPolicy": "Never", "containers": [container | {"resources": {"requests": SIZE}}]}
    return [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"bare-{rank}"}, "spec": spec}
        for rank in range(INSTANCES)
    ]


def exported_manifests(console: Console) -> list[dict]:
    latest = console.api.get("jobs/").json()["results"][0]
    with closing(console.session()) as pages:
        return list(yaml.safe_load_all(pages.get(f"/jobs/{latest['id']}/manifests/").text))


def with_kubectl(cluster: Cluster, manifests: list[dict]) -> float:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    started = time.perf_counter()
    cluster.kubectl("create", "-f", "-", input=listed)
    argv = cluster.kubectl_argv("get", "pods", "--watch", "--field-selector=status.phase=Running", "-o=name")
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as watch:
        assert watch.stdout
        running: set[bytes] = set()
        while len(running) < INSTANCES:
            running.add(next(watch.stdout))
        seconds = time.perf_counter() - started
        watch.kill()
    cluster.kubectl("delete", "-f", "-", "--now", "--wait=false", input=listed)
    return seconds


def with_trainshed(console: Console, cluster: Cluster) -> float:
    task = {"pool": cluster.namespace, "image": IMAGE, "command": COMMAND, "resources": SIZE}
    started = time.perf_counter()
    job_id = console.submit({"name": "bench", "kind": "pytorch", "tasks": [task | {"instances": INSTANCES}]})
    while not console.api.get("jobs/", params={"state": "running"}).json()["results"]:
        assert time.perf_counter() - started < 900, console.job(job_id)["reason"]
        time.sleep(0.5)
    seconds = time.perf_counter() - started
    console.post(f"jobs/{job_id}/stop/")
    return seconds


def settled(cluster: Cluster, seconds: float) -> float:
    eventually(lambda: not cluster.leftovers(), timeout=900, interval=2)
    time.sleep(5)  # The nodes go on tidying after the pods are gone.
    return seconds


def main() -> bool:
    with (
        closing(Cluster("a")) as cluster,
        running_console() as console,
        registered_pool(console, cluster),
    ):
        ways: list[Callable[[], float]] = [
            lambda: with_trainshed(console, cluster),
            lambda: with_kubectl(cluster, exported_manifests(console)),
            lambda: with_kubectl(cluster, bare_pods()),
        ]
        settled(cluster, ways[0]())  # Warms the nodes up, and leaves a job to export.
        taken: dict[Callable[[], float], list[float]] = {way: [] for way in ways}
        for first in range(ROUNDS):
            for way in ways[first % 3 :] + ways[: first % 3]:
                taken[way].append(settled(cluster, way()))
    ours, same, bare = taken.values()
    figure(f"Trainshed, {INSTANCES} instances", spread(ours))
    figure("kubectl, the same job's manifests", spread(same))
    figure("kubectl, bare pods", spread(bare))
    to_bare = statistics.median(ours) / statistics.median(bare)
    holds = figure(
        "Against bare pods, medians", f"{to_bare:.2f} times", f"{BARE_TARGET}", to_bare <= BARE_TARGET
    )
    ratio = statistics.median(ours) / statistics.median(same)
    return (
        figure("Against the same manifests, medians", f"{ratio:.2f} times", f"{TARGET}", ratio <= TARGET)
        and holds
    )


if __name__ == "__main__":
    sys.exit(not main())
