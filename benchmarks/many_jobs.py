"""2,000 jobs submitted through the API and running at once: python -m benchmarks.many_jobs [JOBS]

Each has one pod with one card on a simulated node, and its log is followed. Then pods end one by one while
their job's page is open in Chromium, and other jobs end and are submitted all the while.
"""

import random
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.consoles import CLIENTS, count_jobs, running_console, submit_many
from benchmarks.report import delays, figure, p95
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.cluster import Cluster
from tests.harness.console import Console
from tests.harness.waiting import eventually

JOBS = int(sys.argv[1]) if sys.argv[1:] else 2000
SAMPLES = 60
TURNOVER_SECONDS = 2  # As if a job lasted about an hour.
TARGET_MS, TARGET_MB = 500, 500
TASK = {
    "pool": "simulated",
    "image": "lab/busybox:1",
    "command": "python train.py",
    "resources": {"cpu": "8", "memory": "64Gi", "accelerators": 1},
}
SPEC = {"name": "sweep", "kind": "pytorch", "tasks": [TASK]}
NOTE_THE_CHANGE = """() => {
  new MutationObserver(() => {
    if (document.querySelector("#status .lamp-succeeded")) window.shownAt ??= Date.now();
  }).observe(document.body, { childList: true, subtree: true });
}"""


def pod_of(nodes: SimulatedNodes, job_id: str) -> str:
    return next(name for name in list(nodes.running) if job_id in name)


@contextmanager
def turnover(console: Console, nodes: SimulatedNodes, job_ids: list[str]) -> Iterator[None]:
    def replace_jobs() -> None:
        while not done.wait(random.expovariate(1 / TURNOVER_SECONDS)):
            nodes.end(pod_of(nodes, job_ids.pop(0)))
            job_ids.append(console.submit(SPEC))

    done = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        replacing = thread.submit(replace_jobs)
        try:
            yield
        finally:
            done.set()
        replacing.result()


@contextmanager
def signed_in_page(console: Console) -> Iterator[Page]:
    cookies = console.session().cookies.items()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        context = browser.new_context(base_url=console.url)
        context.add_cookies([{"name": name, "value": value, "url": console.url} for name, value in cookies])
        yield context.new_page()


def change_to_browser(console: Console, nodes: SimulatedNodes, page: Page, job_id: str) -> float:
    page.goto(f"/jobs/{job_id}/", wait_until="networkidle")
    page.evaluate(NOTE_THE_CHANGE)
    pod, changed_at = pod_of(nodes, job_id), time.time()
    nodes.end(pod)
    shown_at = page.wait_for_function("() => window.shownAt").json_value() / 1000
    console.submit(SPEC)
    return shown_at - changed_at


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> bool:
    with (
        closing(Cluster("b")) as cluster,
        SimulatedNodes(cluster, JOBS // 8 + 2) as nodes,
        running_console() as console,
    ):
        nodes.offer_to(console, "simulated")
        started = time.perf_counter()
        job_ids, rate = submit_many(console, SPEC, JOBS)
        figure(f"{JOBS:,} jobs from {CLIENTS} clients, while they start", f"{rate:.1f} a second")
        eventually(lambda: nodes.log_streams == JOBS and count_jobs(console, "running") == JOBS, timeout=1800)
        figure("First submission to all running", f"{time.perf_counter() - started:.0f} s")

        with signed_in_page(console) as page, turnover(console, nodes, job_ids[SAMPLES:]):
            seconds = [change_to_browser(console, nodes, page, job_id) for job_id in job_ids[:SAMPLES]]
        memory = peak_megabytes(console.part("watcher").pid)
    return all(
        [
            figure(
                "Pod change to browser, p95", delays(seconds), f"{TARGET_MS} ms", p95(seconds) < TARGET_MS
            ),
            figure("The watcher's peak memory", f"{memory:.0f} MB", f"{TARGET_MB} MB", memory < TARGET_MB),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
