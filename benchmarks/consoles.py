"""The console that a benchmark measures."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx

from tests.harness.console import Console
from tests.harness.waiting import eventually

CLIENTS = 4


@contextmanager
def running_console() -> Iterator[Console]:
    if not os.environ.get("TEST_DATABASE_URL"):
        sys.exit("Benchmarks need PostgreSQL: run `make bench`, or set TEST_DATABASE_URL.")
    with tempfile.TemporaryDirectory() as folder, closing(Console(Path(folder))) as console:
        yield console.start()


def seconds_to_get(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return time.perf_counter() - started


def submit_many(console: Console, specs: list[dict], count: int) -> tuple[list[str], float]:
    """Submit the specs in turn. Return their IDs, and how many were taken a second."""
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        job_ids = list(clients.map(console.submit, islice(cycle(specs), count)))
    return job_ids, count / (time.perf_counter() - started)


def count_jobs(console: Console, state: str) -> int:
    found, page = 0, f"jobs/?state={state}&limit=500"
    while page:
        reply = console.api.get(page).raise_for_status().json()
        found, page = found + len(reply["results"]), reply["next"]
    return found


def wait_for_release(console: Console, job_id: str) -> None:
    attempts = f"jobs/{job_id}/attempts/"
    eventually(lambda: console.api.get(attempts).json()["results"][0]["released_at"], timeout=900)
