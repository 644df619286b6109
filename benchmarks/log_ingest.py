"""The collector on 1,024 streams at once: python -m benchmarks.log_ingest [LINES_PER_STREAM]

Another process plays the API server on loopback, without TLS, and sends each stream 20 lines at a time as
fast as they are taken. Every line reports figures, and the job has a secret to mask. The time runs until
every log is recorded as collected and the curves are saved. Memory is the peak of this whole process.
"""

import asyncio
import json
import multiprocessing
import os
import resource
import secrets
import socket
import sys
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import django
import uvloop

from benchmarks.report import figure
from portal.cli.server import tune_for_serving

if TYPE_CHECKING:  # Django is set up later.
    from jobs.watcher.leases import Leases
    from pools.models import Pool

STREAMS = 1024
LINES = int(sys.argv[1]) if sys.argv[1:] else 8000
LINES_AT_A_TIME = 20
TARGET_RATE, TARGET_MB = 600_000, 512
LINE_INTERVAL = timedelta(seconds=STREAMS / TARGET_RATE)


def serve(listener: socket.socket, count: int, at_a_time: int) -> None:
    now = datetime.now(UTC)
    stamps = (
        f"{now + index * LINE_INTERVAL:%Y-%m-%dT%H:%M:%S.%f}{index % 1000:03}Z" for index in range(count)
    )
    report = "step={0} loss={1:.4f} accuracy=0.9132 lr=3.0e-04 tokens/s=15873.2 grad_norm=0.81 data=0.012s\n"
    texts = ["[trainshed] It is starting.\n", *(report.format(step, 1 / step) for step in range(1, count))]
    lines = [f"{stamp} {text}".encode() for stamp, text in zip(stamps, texts, strict=True)]
    chunks = [b"".join(lines[start : start + at_a_time]) for start in range(0, count, at_a_time)]

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        await everyone.wait()
        for chunk in (*chunks, b""):
            writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            await writer.drain()
            await asyncio.sleep(0)
        writer.close()

    async def run() -> None:
        await (await asyncio.start_server(answer, sock=listener, backlog=STREAMS)).serve_forever()

    everyone = asyncio.Barrier(STREAMS)
    asyncio.run(run())


def start_server(count: int, at_a_time: int) -> int:
    """Return the port of a server that gives each stream so many lines."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = socket.create_server(("127.0.0.1", 0), backlog=STREAMS)
    multiprocessing.get_context("fork").Process(
        target=serve, args=(listener, count, at_a_time), daemon=True
    ).start()
    return listener.getsockname()[1]


def set_up(port: int) -> "Pool":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A scratch data folder.
    os.environ.pop("TEST_DATABASE_URL", None)  # A pool of connections would not survive a fork.
    django.setup()
    from django.core.management import call_command

    from tests.pools.factories import make_pool

    call_command("migrate", verbosity=0)
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "it", "user": {"token": "none"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    return make_pool("loopback", kubeconfig=json.dumps(kubeconfig))


def make_pods(count: int, job_id: str = "") -> list[dict]:
    """Store a job, and return its pods."""
    from pools import labels
    from tests.jobs.logs.helpers import make_job

    job = make_job(count, pool="loopback", job_id=job_id)
    job.secrets = {"TOKEN": secrets.token_urlsafe()}
    job.save()
    return [
        {
            "metadata": {
                "name": each.name,
                "uid": each.name,
                "labels": {labels.JOB: job.id, labels.ATTEMPT: "1"},
            },
            "spec": {"containers": [{"name": "main"}]},
            "status": {
                "containerStatuses": [{"name": "main", "state": {"terminated": {"startedAt": "then"}}}]
            },
        }
        for each in job.latest_attempt.instances.all()
    ]


async def collect(leases: "Leases", pool: "Pool", pods: list[dict], lines: int) -> tuple[float, float]:
    """Collect the logs of the leases' jobs. Return the time and the CPU time that it took."""
    from jobs.logs.curves.tracker import Tracker
    from jobs.logs.store import Log, attempt_dir
    from jobs.models import Instance
    from jobs.watcher.collector import Collector
    from pools import labels

    sizes = Counter(filter(leases.has_job, (pod["metadata"]["labels"][labels.JOB] for pod in pods)))
    running = asyncio.create_task((collector := Collector(leases)).run())
    tune_for_serving()
    started, cpu = time.perf_counter(), time.process_time()
    for pod in pods:
        collector.pod_seen(pool, pool.namespace, pod)
    while await Instance.objects.filter(attempt__job__in=sizes, logs_drained=False).aexists():
        await asyncio.sleep(0.2)
    for job_id, size in sizes.items():
        while (tracker := Tracker(attempt_dir(job_id, 1))).cursor < size * lines:
            await asyncio.sleep(0.2)
        assert Log(tracker.directory).end == size * lines
        assert tracker.state.ranks[0]["loss"]["step"].highest_step == lines - 1
    taken = time.perf_counter() - started, time.process_time() - cpu
    running.cancel()
    await asyncio.wait([running])
    return taken


def main() -> bool:
    pool = set_up(start_server(LINES, LINES_AT_A_TIME))
    from tests.jobs.logs.helpers import all_shards

    seconds, cpu_seconds = uvloop.run(collect(all_shards(), pool, make_pods(STREAMS), LINES))
    rate, megabytes = STREAMS * LINES / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figure("Lines for each second of the collector's CPU", f"{STREAMS * LINES / cpu_seconds:,.0f}")
    work = f"{STREAMS * LINES:,} lines over {STREAMS:,} streams, curves and masking on"
    fast = figure(work, f"{rate:,.0f} lines/s", f"{TARGET_RATE:,}", rate >= TARGET_RATE)
    return figure("Peak memory", f"{megabytes:.0f} MB", f"{TARGET_MB} MB", megabytes < TARGET_MB) and fast


if __name__ == "__main__":
    sys.exit(not main())
