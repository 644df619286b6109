"""Downloads 10 GB of an ended job's output, and watches the web server's memory meanwhile."""

import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.consoles import running_console
from benchmarks.report import figure
from tests.harness.cluster import Cluster
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console

SIZE = 10 * 10**9
TARGET_MB = 32
COMMAND = f'dd if=/dev/null of="$OUTPUT_DIR/model.pt" bs=1 seek={SIZE}'
STALL_SECONDS = 5


def download(console: Console, work: str, task: dict, route: str) -> bool:
    job_id = console.submit({"name": "bench", "kind": "single", "tasks": [task | {"command": COMMAND}]})
    console.wait(job_id, "succeeded")
    console.api.get(f"jobs/{job_id}/output/file/?path=model.pt&limit=1").raise_for_status()
    web = console.part("web")
    before = peak = web.memory_info().rss
    received, started = 0, time.perf_counter()
    with console.api.stream("GET", f"jobs/{job_id}/output/{route}") as reply:
        time.sleep(STALL_SECONDS)  # A server that did not wait for its client would now fill up.
        for count, chunk in enumerate(reply.raise_for_status().iter_raw()):
            received += len(chunk)
            if count % 100 == 0:
                peak = max(peak, web.memory_info().rss)
    assert received >= SIZE
    rate, growth = received / 1e6 / (time.perf_counter() - started - STALL_SECONDS), (peak - before) / 1e6
    return figure(work, f"{growth:.0f} MB more, at {rate:.0f} MB/s", f"{TARGET_MB} MB", growth <= TARGET_MB)


def main() -> bool:
    with (
        tempfile.TemporaryDirectory(dir=os.environ["LAB_DATA"]) as disk,
        closing(Cluster("a")) as cluster,
        running_console() as console,
        registered_pool(console, cluster) as pool,
    ):
        Path(disk).chmod(0o777)
        storage = {"name": "disk", "type": "host", "path": f"/srv/{Path(disk).name}"}
        console.post(f"pools/{pool}/storage/", storage)
        on_volume = {"pool": pool, "image": "lab/busybox:1", "output": {"storage": "disk"}}
        results = [
            download(console, "A file on a volume, through a reader pod", on_volume, "file/?path=model.pt"),
            download(console, "A folder on the local pool, as a zip", {"pool": "local"}, "archive/"),
        ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
