"""From a line's printing to its arrival at viewers: python -m benchmarks.log_viewers [SECONDS]

A local job prints the time at random moments, 20 times a second on average. Each viewer is a WebSocket that
asks as the page does. The delay includes collecting and storing the line, so it is an upper bound on the
time from stored to received. The viewers share the machine with the console.
"""

import asyncio
import statistics
import sys
import time
from contextlib import AsyncExitStack
from typing import Any

import orjson
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.consoles import running_console
from benchmarks.report import figure
from tests.harness.console import Console

SECONDS = int(sys.argv[1]) if sys.argv[1:] else 20
TARGETS_MS = {1: 100, 200: 250}
COMMAND = """python3 -c '
import random, time
while True:
    print(time.time(), "is the time at which this line of ordinary length was printed")
    time.sleep(random.expovariate(20))
'"""


async def view(socket: ClientConnection, cursor: int, since: float) -> list[float]:
    delays = []
    while time.time() < since + SECONDS:
        await socket.send(str(cursor))
        page, now = orjson.loads(await socket.recv()), time.time()
        assert [line["number"] for line in page["lines"]] == list(range(cursor, page["stop"]))
        cursor = page["stop"]
        printed = (float(line["text"].split()[0]) for line in page["lines"] if line["source"] == "program")
        delays += [now - moment for moment in printed if moment > since]
    return delays


async def watch(console: Console, job_id: str, viewers: int) -> list[float]:
    cookie = "; ".join(f"{name}={value}" for name, value in console.session().cookies.items())
    url = f"{console.url.replace('http', 'ws')}/ws/jobs/{job_id}/logs/"
    options: dict[str, Any] = {
        "origin": console.url,
        "additional_headers": {"Cookie": cookie},
        "proxy": None,
        "open_timeout": 120,
    }
    async with AsyncExitStack() as stack:
        sockets = await asyncio.gather(
            *(stack.enter_async_context(connect(url, **options)) for _ in range(viewers))
        )
        cursor = console.api.get(f"jobs/{job_id}/logs/lines/").json()["end"]
        seen = await asyncio.gather(*(view(socket, cursor, time.time()) for socket in sockets))
    return [delay for delays in seen for delay in delays]


def main() -> bool:
    results = []
    with running_console() as console:
        task = {"pool": "local", "command": COMMAND}
        job_id = console.submit({"name": "viewers", "kind": "single", "tasks": [task]})
        console.wait(job_id, "running")
        for viewers, target in TARGETS_MS.items():
            delays = asyncio.run(watch(console, job_id, viewers))
            median, p95 = (1000 * statistics.quantiles(delays, n=20)[index] for index in (9, 18))
            measured = f"{p95:.0f} ms (median {median:.0f}, n={len(delays):,})"
            results.append(
                figure(
                    f"Printed to received, p95, viewers: {viewers}", measured, f"{target} ms", p95 < target
                )
            )
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
