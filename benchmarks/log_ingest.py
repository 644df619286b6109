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
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import django
import uvloop

from benchmarks.report import figure
from portal.cli.server import tune_for_serving

if TYPE_CHECKING:  # Django is set up later.
    from jobs.models import Job
    from pools.models import Pool

STREAMS = 1024
LINES = int(sys.argv[1]) if sys.argv[1:] else 8000
LINES_AT_A_TIME = 20
TARGET_RATE, TARGET_MB = 600_000, 512
LINE_INTERVAL = timedelta(seconds=STREAMS / TARGET_RATE)


def serve(listener: socket.socket) -> None:
    now = datetime.now(UTC)
    stamps = (
        f"{now + index * LINE_INTERVAL:%Y-%m-%dT%H:%M:%S.%f}{index % 1000:03}Z" for index in range(LINES)
    )
    report = "step={0} loss={1:.4f} accuracy=0.9132 lr=3.0e-04 tokens/s=15873.2 grad_norm=0.81 data=0.012s\n"
    texts = ["[trainshed] It is starting.\n", *(report.format(step, 1 / step) for step in range(1, LINES))]
    lines = [f"{stamp} {text}".encode() for stamp, text in zip(stamps, texts, strict=True)]
    chunks = [b"".join(lines[start : start + LINES_AT_A_TIME]) for start in range(0, LINES, LINES_AT_A_TIME)]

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


def set_up(port: int) -> tuple:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A scratch data folder.
    django.setup()
    from django.core.management import call_command

    from pools import labels
    from tests.jobs.logs.helpers import make_job
    from tests.pools.factories import make_pool

    call_command("migrate", verbosity=0)
    kubeconfig = {
        "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "it", "user": {"token": "none"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    pool, job = make_pool("loopback", kubeconfig=json.dumps(kubeconfig)), make_job(STREAMS, pool="loopback")
    job.secrets = {"TOKEN": secrets.token_urlsafe()}
    job.save()
    pods = [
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
    return pool, job, pods


async def collect(pool: "Pool", job: "Job", pods: list[dict]) -> tuple[float, float]:
    from jobs.logs.curves.tracker import Tracker
    from jobs.logs.store import Log, attempt_dir
    from jobs.models import Instance
    from jobs.watcher.collector import Collector
    from tests.jobs.logs.helpers import all_shards

    collector, directory = Collector(all_shards()), attempt_dir(job.id, 1)
    running = asyncio.create_task(collector.run())
    tune_for_serving()
    started, cpu = time.perf_counter(), time.process_time()
    for pod in pods:
        collector.pod_seen(pool, pool.namespace, pod)
    while (
        await Instance.objects.filter(logs_drained=False).aexists()
        or Tracker(directory).cursor < STREAMS * LINES
    ):
        await asyncio.sleep(0.2)
    taken = time.perf_counter() - started, time.process_time() - cpu
    running.cancel()
    await asyncio.wait([running])
    assert Log(directory).end == STREAMS * LINES
    assert Tracker(directory).state.ranks[0]["loss"]["step"].highest_step == LINES - 1
    return taken


def main() -> bool:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = socket.create_server(("127.0.0.1", 0), backlog=STREAMS)
    multiprocessing.get_context("fork").Process(target=serve, args=[listener], daemon=True).start()
    seconds, cpu_seconds = uvloop.run(collect(*set_up(listener.getsockname()[1])))
    rate, megabytes = STREAMS * LINES / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figure("Lines for each second of the collector's CPU", f"{STREAMS * LINES / cpu_seconds:,.0f}")
    work = f"{STREAMS * LINES:,} lines over {STREAMS:,} streams, curves and masking on"
    fast = figure(work, f"{rate:,.0f} lines/s", f"{TARGET_RATE:,}", rate >= TARGET_RATE)
    return figure("Peak memory", f"{megabytes:.0f} MB", f"{TARGET_MB} MB", megabytes < TARGET_MB) and fast


if __name__ == "__main__":
    sys.exit(not main())
