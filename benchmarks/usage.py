"""What sampling costs an instance, the console and the disk: python -m benchmarks.usage [JOBS]"""

import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean

import psutil
from django.conf import settings

from benchmarks.consoles import count_jobs, running_console, submit_many
from benchmarks.idle import cpu_seconds
from benchmarks.many_jobs import peak_megabytes
from benchmarks.report import figure, spread
from benchmarks.running_jobs import spec_for
from benchmarks.simulated_nodes import SimulatedNodes
from jobs.usage.samples import INTERVAL_SECONDS, Accelerator, Sample
from jobs.usage.store import Series
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually

JOBS = int(sys.argv[1]) if sys.argv[1:] else 2000
ROUNDS, SECONDS, DAYS = 5, 60, 30
FIRST_SECONDS, INSTANCE_PERCENT, CONSOLE_PERCENT, CONSOLE_MB, STORED_KB = 10, 1, 20, 100, 512


def samples_of(console: Console, job_id: str) -> list[dict]:
    instances = console.api.get(f"jobs/{job_id}/usage/").json()["instances"]
    return instances[0]["samples"] if instances else []


def in_an_instance(console: Console, cluster: Cluster) -> list[bool]:
    with registered_pool(console, cluster) as pool:
        spec = {
            "name": "rests",
            "kind": "single",
            "tasks": [{"pool": pool, "image": "lab/busybox:1", "command": "sleep 600"}],
        }
        delays = []
        for _ in range(ROUNDS):
            job_id = console.submit(spec)
            eventually(partial(samples_of, console, job_id))
            delays.append(
                time.time()
                - datetime.fromisoformat(console.job(job_id)["instances"][0]["started_at"]).timestamp()
            )
        time.sleep(SECONDS)
        percent = 100 * fmean(each["cpu_cores"] for each in samples_of(console, job_id)[1:])
    return [
        figure(
            "From a container's start to its first sample",
            spread(delays),
            f"{FIRST_SECONDS} s",
            max(delays) < FIRST_SECONDS,
        ),
        figure(
            "CPU in an instance",
            f"{percent:.2f}% of a core",
            f"{INSTANCE_PERCENT}%",
            percent < INSTANCE_PERCENT,
        ),
    ]


def cost(console: Console) -> tuple[float, float]:
    """Return the console's CPU in percent of a core, and its memory in MB."""
    before = cpu_seconds(console)
    time.sleep(SECONDS)
    percent = 100 * sum(now - before.get(pid, 0) for pid, now in cpu_seconds(console).items()) / SECONDS
    return percent, sum(
        each.memory_info().rss for each in psutil.Process(console.process.pid).children()
    ) / 2**20


def in_the_console(console: Console, cluster: Cluster) -> list[bool]:
    with SimulatedNodes(cluster, JOBS // 8 + 2) as nodes:
        nodes.answers_sampler = False
        nodes.offer_to(console, cluster.namespace)
        job_ids, _rate = submit_many(console, [spec_for(nodes)], JOBS)
        eventually(
            lambda: nodes.log_streams == JOBS and count_jobs(console, "running") == JOBS,
            timeout=1800,
            interval=2,
        )
        time.sleep(INTERVAL_SECONDS)
        without = cost(console)
        nodes.answers_sampler = True
        eventually(lambda: nodes.usage_streams == JOBS, timeout=600, interval=1)
        time.sleep(2 * INTERVAL_SECONDS)
        percent, megabytes = (now - before for now, before in zip(cost(console), without, strict=True))
        assert len(samples_of(console, job_ids[-1])) >= SECONDS // INTERVAL_SECONDS
        figure("The watcher's peak memory", f"{peak_megabytes(console.part('watcher').pid):.0f} MB")
        console.stop()  # It would follow the removal of every pod, and so slow that.
    return [
        figure(
            f"More CPU in the console, with {JOBS:,} instances",
            f"{percent:.1f}% of a core",
            f"{CONSOLE_PERCENT}%",
            percent < CONSOLE_PERCENT,
        ),
        figure("More memory", f"{megabytes:.0f} MB", f"{CONSOLE_MB} MB", megabytes < CONSOLE_MB),
    ]


def on_the_disk() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        settings.configure(DATA_DIR=Path(folder))
        series, largest = Series("job", 1, 0), 0
        for count in range(DAYS * 86400 // INTERVAL_SECONDS):
            gpus = [Accelerator(90 + count % 10, 6.4e10, 8.5e10, 600.25 + count % 50, 700)] * 8
            series.append(
                Sample(1.8e9 + INTERVAL_SECONDS * count, INTERVAL_SECONDS, 7.123, 0.012, 8, 2e10, 6e10, gpus)
            )
            largest = max(largest, Path(series.path).stat().st_size // 1024)
    return figure(
        f"The most stored for an instance with 8 GPUs, in {DAYS} days",
        f"{largest} KB",
        f"{STORED_KB} KB",
        largest < STORED_KB,
    )


def main() -> bool:
    with closing(Cluster("b")) as real, closing(Cluster("b")) as simulated, running_console() as console:
        held = in_an_instance(console, real) + in_the_console(console, simulated)
    return all([*held, on_the_disk()])


if __name__ == "__main__":
    sys.exit(not main())
