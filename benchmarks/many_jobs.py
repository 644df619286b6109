"""Many jobs running at once: python -m benchmarks.many_jobs [JOBS]

Their logs and usage are followed. Pods end one by one while their job's page is open in Chromium, and other
jobs end and are submitted all the while.

The jobs are spread over both clusters, since an API server needs four open files for each. Their default
number is 10,000, or as many as the limit on open files allows.
"""

import random
import resource
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.consoles import running_console
from benchmarks.report import delays, figure, p95
from benchmarks.running_jobs import add_running_jobs, pod_of, spec_for
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.cluster import Cluster
from tests.harness.console import Console

MOST_JOBS = (resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 800) // 2
JOBS = int(sys.argv[1]) if sys.argv[1:] else min(10_000, MOST_JOBS)
SAMPLES = 40
TURNOVER_SECONDS = 2  # As if a job lasted about an hour.
TARGET_MS, TARGET_MB = 500, 1024
NOTE_THE_CHANGE = """() => {
  new MutationObserver(() => {
    if (document.querySelector("#status .lamp-succeeded")) window.shownAt ??= Date.now();
  }).observe(document.body, { childList: true, subtree: true });
}"""


@contextmanager
def turnover(console: Console, clusters: list[SimulatedNodes], job_ids: list[str]) -> Iterator[None]:
    def replace_jobs() -> None:
        while not done.wait(random.expovariate(1 / TURNOVER_SECONDS)):
            nodes, pod = pod_of(clusters, job_ids.pop(0))
            nodes.end(pod)
            job_ids.append(console.submit(spec_for(nodes)))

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


def change_to_browser(console: Console, clusters: list[SimulatedNodes], page: Page, job_id: str) -> float:
    page.goto(f"/jobs/{job_id}/", wait_until="networkidle")
    page.evaluate(NOTE_THE_CHANGE)
    (nodes, pod), changed_at = pod_of(clusters, job_id), time.time()
    nodes.end(pod)
    shown_at = page.wait_for_function("() => window.shownAt").json_value() / 1000
    console.submit(spec_for(nodes))
    return shown_at - changed_at


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> bool:
    with (
        closing(Cluster("a")) as a,
        closing(Cluster("b")) as b,
        SimulatedNodes(a, JOBS // 16 + 4) as in_a,
        SimulatedNodes(b, JOBS // 16 + 4) as in_b,
        running_console() as console,
    ):
        job_ids = add_running_jobs(console, clusters := [in_a, in_b], JOBS)
        with signed_in_page(console) as page, turnover(console, clusters, job_ids[SAMPLES:]):
            seconds = [change_to_browser(console, clusters, page, job_id) for job_id in job_ids[:SAMPLES]]
        memory = peak_megabytes(console.part("watcher").pid)
        results = [
            figure(
                "Pod change to browser, p95", delays(seconds), f"{TARGET_MS} ms", p95(seconds) < TARGET_MS
            ),
            figure("The watcher's peak memory", f"{memory:.0f} MB", f"{TARGET_MB} MB", memory < TARGET_MB),
        ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
