"""A pod's samples, from one long-lived exec of runtime/usage.sh."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import cache

from jobs.runtime import script
from jobs.usage.counters import CounterReader
from jobs.usage.samples import INTERVAL_SECONDS, Sample
from jobs.watcher.sampler.queries import Source
from pools.kube import AsyncKubeClient

PAUSE_SECONDS = 0.2  # Between chunks, so that a container that floods the stream costs little.


async def sample_pod(
    cluster: AsyncKubeClient, source: Source, turns: asyncio.Semaphore
) -> AsyncIterator[Sample]:
    """Yield samples until the stream ends. `turns` limits how many streams are being opened at once."""
    reader = CounterReader(source.accelerators)
    # The script goes as input: in the address, several copies of it would stay in memory for each stream.
    argv = ["/bin/sh", "-s", str(INTERVAL_SECONDS), source.tool]
    async with AsyncExitStack() as stack:
        async with turns:
            shell = await stack.enter_async_context(
                cluster.shell(source.name, source.container, argv, tty=False, stdin=True)
            )
        await shell.write(usage_script())
        next_at = 0.0
        async for chunk in shell:
            if sample := reader.feed(chunk, time.time()):
                yield sample
            if time.monotonic() < next_at:
                await asyncio.sleep(PAUSE_SECONDS)
            next_at = time.monotonic() + PAUSE_SECONDS


@cache
def usage_script() -> bytes:
    lines = (line.strip() for line in script("usage.sh").splitlines())
    return "".join(f"{line}\n" for line in lines if line and not line.startswith("#")).encode()
